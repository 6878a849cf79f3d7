#include "export/dir/relocation.h"

#include <fmt/core.h>

#include <set>

#include "contents/bytecode/bytecode.h"
#include "contents/entries.h"
#include "contents/relocation.h"
#include "support/fs/path.h"
#include "support/http/url.h"
#include "support/lookup.h"
#include "support/text/text.h"

namespace cswbuild::exports {
namespace {

using contents::image_prefix;

constexpr std::string_view original_suffix = ".original";

/// Linux ends a `#!` line at a space, and before 5.1 after 127 bytes. Python reads the lines for `sh` as a string.
std::string with_startable_first_line(std::string script, const std::string& root) {
  const std::string start = fmt::format("#!{}/bin/python", root);
  const std::size_t end = script.find('\n');
  if (!script.starts_with(start) || end == std::string::npos || (end < 128 && !contains(root, " "))) {
    return script;
  }
  const std::size_t options = std::min(script.find(' ', start.size()), end);
  return fmt::format("#!/bin/sh\n'''exec' '{}'{} \"$0\" \"$@\" #'''{}", script.substr(2, options - 2),
                     script.substr(options, end - options), script.substr(end));
}

std::optional<Entry> with_root_in_text(const Entry& entry, const std::string& root, Memo& memo) {
  const std::string prefix = fmt::format("/{}", image_prefix);
  const std::string_view text = memo.text_of(entry, MiB);
  if (!contains(text, prefix) || contains(text, std::string_view("\0", 1))) {
    return std::nullopt;
  }
  const std::string spelling = entry.path.ends_with(".json") ? percent_encode(root, "/") : root;
  return Entry::bytes(entry.path, with_startable_first_line(replace_all(text, prefix, spelling), root), entry.mode);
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

bool may_name_prefix(const Entry& entry, const contents::PrefixLayout& layout) {
  const std::string_view path = contents::without_prefix(entry.path);
  if (entry.kind != FileKind::regular || entry.size > MiB) {
    return false;
  }
  if (parent_of(path) == "bin" || path.ends_with(".dist-info/direct_url.json")) {
    return !entry.is_on_disk();  // The others are as they were installed.
  }
  return std::ranges::count(layout.site_folders, parent_of(path)) > 0 &&
         (path.ends_with(".pth") || path.ends_with(".start") || path.ends_with(".egg-link") ||
          (path.ends_with(".py") && !entry.is_on_disk()));
}

void relocate(Entries& entries, const contents::PrefixLayout& layout, const scanner::Environment* environment,
              const std::string& root, Memo& memo) {
  Entries originals;
  std::set<std::string> rewritten;
  for (Entry& entry : entries) {
    const std::string path(contents::without_prefix(entry.path));
    const auto* relocation = environment != nullptr ? value_at(environment->relocations, path) : nullptr;
    std::optional<Entry> relocated;
    if (const auto inside = relative_to(entry.link_target(), fmt::format("/{}", image_prefix))) {
      entry = Entry::symlink(entry.path, join_path(root, *inside));
    } else if (relocation != nullptr && entry.kind == FileKind::regular && !entry.is_on_disk() &&
               !path.ends_with(".pth")) {
      relocated = relocated_anew(entry, *environment, *relocation, root, memo);
    } else if (may_name_prefix(entry, layout)) {
      relocated = with_root_in_text(entry, root, memo);
    }
    if (relocated) {
      rewritten.insert(entry.path);
      originals.push_back(std::exchange(entry, *std::move(relocated)));
      originals.back().path = fmt::format("{}/{}{}", originals_folder, path, original_suffix);
    }
  }
  contents::drop_bytecode_of(rewritten, entries);
  append(entries, std::move(originals));
  std::ranges::sort(entries, {}, &Entry::path);
}

Entries as_in_image(Entries entries, const std::string& root) {
  // The originals come first, so that they are the ones to stay.
  std::ranges::stable_partition(
      entries, [](const Entry& entry) { return relative_to(entry.path, originals_folder).has_value(); });
  std::set<std::string> restored;
  for (Entry& entry : entries) {
    if (const auto path = relative_to(entry.path, originals_folder)) {
      entry.path = contents::under_prefix(path->substr(0, path->size() - original_suffix.size()));
      restored.insert(entry.path);
    } else if (const auto inside = relative_to(entry.link_target(), root)) {
      entry = Entry::symlink(entry.path, join_path(fmt::format("/{}", image_prefix), *inside));
    }
  }
  contents::sort_without_repeats(entries);
  contents::drop_bytecode_of(restored, entries);
  return entries;
}

}  // namespace cswbuild::exports
