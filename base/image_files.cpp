#include "base/image_files.h"

#include "base/image/image_facts.h"
#include "contents/entries.h"
#include "elf/loader_cache.h"
#include "support/text/text.h"

namespace cswbuild::base {

RootFilesystem& ImageFiles::tree() {
  if (tree_) {
    return *tree_;
  }
  RootFilesystem& files = tree_.emplace();
  if (base_.list_files) {
    base_.list_files(files);
  }
  files.add_layer();
  files.add(contents::under_prefix(".wh..wh..opq"), {});
  for (const HostLayer& layer : host_layers_) {
    std::ranges::for_each(layer.entries, [&](const Entry& entry) { add(entry); });
  }
  for (const contents::Bundle& bundle : bundles_) {
    for (const Entry& entry : bundle.entries) {
      if (bundle.is_added() || !relative_to(entry.path, contents::image_prefix)) {
        add(entry);
      }
    }
  }
  return files;
}

void ImageFiles::add(const Entry& entry) {
  ImageFile file{.kind = entry.kind, .attributes = {.mode = entry.mode}, .link_target = entry.link_target()};
  if (entry.path == elf::loader_cache_path) {
    file.summary = summarise_file(entry.path, entry.size, *entry.open());
  }
  tree().add(entry.path, std::move(file));
}

bool ImageFiles::is_bundled(const std::string& path) const {
  return std::ranges::any_of(bundles_,
                             [&](const contents::Bundle& bundle) { return contents::has_path(bundle.entries, path); });
}

bool ImageFiles::has(std::string_view path) {
  const auto real = tree().real_path(path);
  const auto inside = real ? relative_to(*real, "/" + base_.facts.real_prefix) : std::nullopt;
  return tree().find(path) != nullptr || (inside && is_bundled(contents::under_prefix(*inside)));
}

std::vector<std::string> ImageFiles::folders_in(std::string_view variable) const {
  const std::string_view value = base_.image ? image_variable(base_.image->config, variable) : "";
  const auto folders = split(value.empty() && variable == "PATH" ? contents::default_path : value, ":");
  return {folders.begin(), folders.end()};
}

bool ImageFiles::has_program(std::string_view name) {
  if (contains(name, "/")) {
    return has(name);
  }
  return is_bundled(join_path(contents::under_prefix("bin"), name)) ||
         std::ranges::any_of(folders_in("PATH"),
                             [&](const std::string& folder) { return has(join_path(folder, name)); });
}

bool ImageFiles::has_library(std::string_view name) {
  if (contains(name, "/")) {
    return has(name);
  }
  std::vector<std::string> folders = folders_in("LD_LIBRARY_PATH");
  append(folders, base_.facts.libraries.folders);
  return std::ranges::any_of(folders, [&](const std::string& folder) { return has(join_path(folder, name)); });
}

std::optional<std::string> ImageFiles::place_for_library(std::string_view name) {
  const auto& folders = base_.facts.libraries.folders;
  if (folders.empty() || has_library(name)) {
    return std::nullopt;
  }
  const auto with_libc =
      std::ranges::find_if(folders, [&](const std::string& each) { return has(each + "/libc.so.6"); });
  return join_path(with_libc != folders.end() ? *with_libc : folders.back(), name);
}

}  // namespace cswbuild::base
