#include "export/dir/relocation.h"

#include <fmt/core.h>

#include "contents/relocation.h"
#include "support/fs/path.h"
#include "support/http/url.h"
#include "support/lookup.h"
#include "support/text/text.h"

namespace cswbuild::exports {
namespace {

using contents::image_prefix;

bool may_name_prefix(const Entry& entry, const std::vector<std::string>& site_folders) {
  const std::string_view path = contents::without_prefix(entry.path);
  if (entry.kind != FileKind::regular || entry.size > MiB) {
    return false;
  }
  if (parent_of(path) == "bin" || path.ends_with(".dist-info/direct_url.json")) {
    return !entry.is_on_disk();  // The others are as they were installed.
  }
  return std::ranges::count(site_folders, parent_of(path)) > 0 &&
         (path.ends_with(".pth") || path.ends_with(".egg-link") || (path.ends_with(".py") && !entry.is_on_disk()));
}

/// From the installed file, since a binary's room is known only of that.
Entry relocated_anew(const Entry& entry, const scanner::Environment& environment, const scanner::Relocation& relocation,
                     const std::string& root, Memo& memo) {
  Entry installed = environment.entry(*find_file(environment.files, contents::without_prefix(entry.path)), entry.path);
  installed.mode = entry.mode;
  if (auto relocated = contents::with_prefix(installed, relocation, root, memo)) {
    return *std::move(relocated);
  }
  throw Error(Failure::usage, fmt::format("`{}` has no room for the path `{}`", installed.host_path(), root),
              "name a folder with a shorter path, or use an image", Code::unrelocatable);
}

}  // namespace

Entries entries_in_prefix(const std::vector<contents::Bundle>& bundles) {
  Entries entries;
  for (const contents::Bundle& bundle : bundles) {
    std::ranges::copy_if(bundle.entries, std::back_inserter(entries),
                         [](const Entry& entry) { return !contents::without_prefix(entry.path).empty(); });
  }
  std::ranges::sort(entries, {}, &Entry::path);
  return entries;
}

void relocate(Entries& entries, const scanner::Environment& environment, const std::string& root, Memo& memo) {
  const std::string prefix = fmt::format("/{}", image_prefix);
  for (Entry& entry : entries) {
    if (entry.kind == FileKind::symlink) {
      if (const auto inside = relative_to(entry.link_target(), prefix)) {
        entry = Entry::symlink(entry.path, join_path(root, *inside));
      }
    } else if (const auto* relocation =
                   value_at(environment.relocations, std::string(contents::without_prefix(entry.path)));
               relocation != nullptr && !entry.is_on_disk() && !entry.path.ends_with(".pth")) {
      entry = relocated_anew(entry, environment, *relocation, root, memo);
    } else if (may_name_prefix(entry, environment.site_folders)) {
      const std::string_view text = memo.text_of(entry, MiB);
      if (contains(text, prefix) && !contains(text, std::string_view("\0", 1))) {
        const std::string spelling = entry.path.ends_with(".json") ? percent_encode(root, "/") : root;
        entry = Entry::bytes(entry.path, replace_all(text, prefix, spelling), entry.mode);
      }
    }
  }
}

}  // namespace cswbuild::exports
