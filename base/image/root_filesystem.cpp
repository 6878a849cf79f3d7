#include "base/image/root_filesystem.h"

#include <fmt/core.h>

#include <climits>

#include "support/fs/path.h"
#include "support/held.h"

namespace cswbuild::base {
namespace {

constexpr std::size_t most_image_files = 5'000'000;
constexpr std::string_view whiteout_prefix = ".wh.";
constexpr std::string_view opaque_whiteout = ".wh..wh..opq";

}  // namespace

std::optional<std::string> RootFilesystem::locate(std::string_view path) {
  const std::string plain = join_path("/", path);
  const auto folder = plain == "/" || plain.size() > PATH_MAX ? std::nullopt : real_path(parent_of(plain));
  return folder && folder->size() <= PATH_MAX ? std::optional(join_path(*folder, name_of(plain))) : std::nullopt;
}

void RootFilesystem::add(std::string_view path, ImageFile file) {
  const auto place = locate(path);
  if (!place) {
    return;
  }
  add_parents(*place);
  const std::string folder(parent_of(*place));
  const std::string_view name = name_of(*place);
  if (name == opaque_whiteout) {
    hide_lower_beneath(folder);
  } else if (name.starts_with(whiteout_prefix)) {
    const std::string hidden = fmt::format("{}/{}", folder, name.substr(whiteout_prefix.size()));
    hide_lower_beneath(hidden);
    if (const ImageFile* old = value_at(files_, hidden); old != nullptr && old->layer < layer_) {
      files_.erase(hidden);
    }
  } else {
    if (file.kind != FileKind::directory) {
      const auto replaced = beneath(*place);
      files_.erase(replaced.begin(), replaced.end());
    }
    file.layer = layer_;
    files_.insert_or_assign(*place, std::move(file));
  }
  if (files_.size() > most_image_files) {
    throw Error::malformed(fmt::format("the image has more than {} files", most_image_files));
  }
}

void RootFilesystem::add_hard_link(std::string_view path, std::string_view target) {
  if (const ImageFile* file = value_at(files_, locate(target).value_or(""))) {
    add(path, *file);
  }
}

void RootFilesystem::add_parents(std::string_view path) {
  for (std::string_view folder = parent_of(path); !folder.empty(); folder = parent_of(folder)) {
    ImageFile& parent = files_[std::string(folder)];
    if (parent.kind != FileKind::directory) {
      parent = {};
    }
    if (std::exchange(parent.layer, layer_) == layer_) {
      return;
    }
  }
}

void RootFilesystem::hide_lower_beneath(const std::string& folder) {
  const auto range = beneath(folder);
  for (auto file = range.begin(); file != range.end();) {
    file = file->second.layer < layer_ ? files_.erase(file) : std::next(file);
  }
}

std::ranges::subrange<RootFilesystem::Files::const_iterator> RootFilesystem::beneath(const std::string& folder) const {
  return {files_.lower_bound(folder + '/'), files_.lower_bound(folder + char{'/' + 1})};
}

const ImageFile* RootFilesystem::find(std::string_view path) { return value_at(files_, real_path(path).value_or("")); }

const std::string* RootFilesystem::link_at(const std::string& path) {
  const ImageFile* file = value_at(files_, path);
  return file != nullptr && file->kind == FileKind::symlink ? &file->link_target : nullptr;
}

const elf::ElfFacts* RootFilesystem::elf_at(const std::string& path) {
  const ImageFile* file = value_at(files_, path);
  return file != nullptr && file->summary && file->summary->elf ? &held(file->summary->elf) : nullptr;
}

}  // namespace cswbuild::base
