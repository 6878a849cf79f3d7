#include "contents/editable/git.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <ranges>

#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::contents {
namespace {

std::string_view git_file_text(const std::string& path, Memo& memo) {
  const auto file = Entry::on_disk(path);
  return file ? memo.text_of(*file, 16 * MiB) : "";
}

bool glob_matches(const std::string& pattern, std::string_view name) {
  return ::fnmatch(pattern.c_str(), std::string(name).c_str(), 0) == 0;
}

/// Whether a pattern's parts match a path's. `**` stands for any number of names: at the end, for one or more.
bool globs_match(const std::vector<std::string>& parts, const std::vector<std::string_view>& names) {
  std::vector<bool> reached(names.size() + 1);  // Whether the parts so far can match this many names.
  reached[0] = true;
  for (const std::string& part : parts) {
    std::vector<bool> next(reached.size());
    const bool any_depth = part == "**";
    for (std::size_t i = 0; i < next.size(); ++i) {
      const bool one_more =
          i > 0 && (any_depth ? reached[i - 1] || next[i - 1] : reached[i - 1] && glob_matches(part, names[i - 1]));
      next[i] = one_more || (any_depth && reached[i] && &part != &parts.back());
    }
    reached = std::move(next);
  }
  return reached.back();
}

/// Reads a git index from front to back. Numbers are big-endian.
struct IndexCursor {
  std::string_view rest;

  std::string_view take(std::size_t count) {
    if (count > rest.size()) {
      throw Error::malformed("it ends too soon");
    }
    return std::exchange(rest, rest.substr(count)).substr(0, count);
  }

  std::size_t number(std::size_t width) {
    std::size_t value = 0;
    for (const char byte : take(width)) {
      value = value << 8U | static_cast<unsigned char>(byte);
    }
    return value;
  }

  std::size_t varint() {
    std::size_t byte = number(1);
    std::size_t value = byte & 0x7fU;
    while (byte >= 0x80) {
      byte = number(1);
      value = (value + 1) << 7U | (byte & 0x7fU);
    }
    return value;
  }
};

std::vector<std::string> indexed_paths(const std::string& index, const std::string& config, Memo& memo) {
  const auto stat = stat_path(index);
  if (!stat) {
    return {};
  }
  return memo.get<std::vector<std::string>>("git-index", Fingerprint::of_file(index, *stat), [&] {
    const bool long_hashes = contains(read_file_if_present(config, 16 * MiB).value_or(""), "objectformat = sha256");
    try {
      return parse_git_index(read_file(index, 512 * MiB), long_hashes ? 32 : 20);
    } catch (const Error& error) {
      throw error.within(fmt::format("git's index `{}`", index));
    }
  });
}

}  // namespace

void IgnoreRules::add(const std::string& folder, std::string_view text) {
  for (std::string_view line : lines(text)) {
    while (line.ends_with(' ') && !line.ends_with("\\ ")) {
      line.remove_suffix(1);
    }
    Rule rule{.folder = folder, .negated = line.starts_with('!'), .folders_only = line.ends_with('/')};
    const std::string_view pattern = line.substr(rule.negated ? 1 : 0);
    rule.anchored = contains(pattern.substr(0, pattern.size() - 1), "/");
    for (const std::string_view part : split(pattern, "/")) {
      rule.parts.emplace_back(part);
    }
    if (!line.starts_with('#') && !rule.parts.empty()) {
      rules_.push_back(std::move(rule));
    }
  }
}

void IgnoreRules::add_file(const std::string& folder, const std::string& path, Memo& memo) {
  add(folder, git_file_text(path, memo));
}

bool IgnoreRules::match(std::string_view path, bool is_folder) const {
  for (const Rule& rule : std::views::reverse(rules_)) {
    const auto inside = relative_to(path, rule.folder);
    if (inside && (is_folder || !rule.folders_only) && glob_matches(rule.parts.back(), name_of(path)) &&
        (!rule.anchored || globs_match(rule.parts, split(*inside, "/")))) {
      return !rule.negated;
    }
  }
  return false;
}

std::vector<std::string> parse_git_index(std::string_view bytes, std::size_t hash_size) {
  constexpr std::size_t stat_size = 40;
  constexpr std::size_t has_more_flags = 0x4000;
  IndexCursor cursor{bytes};
  const bool is_index = cursor.take(4) == "DIRC";
  const std::size_t version = cursor.number(4);
  if (!is_index || version < 2 || version > 4) {
    throw Error::malformed("its format is unknown");
  }
  std::vector<std::string> paths;
  std::string path;
  for (std::size_t left = cursor.number(4); left > 0; --left) {
    const std::size_t before = cursor.rest.size();
    cursor.take(stat_size + hash_size);
    cursor.take((cursor.number(2) & has_more_flags) != 0 ? 2 : 0);
    path.resize(version == 4 ? path.size() - std::min(path.size(), cursor.varint()) : 0);
    path += cursor.take(cursor.rest.find('\0'));
    cursor.take(version == 4 ? 1 : 8 - (before - cursor.rest.size()) % 8);
    if (path.size() > 4096) {
      throw Error::malformed("a path in it is too long");
    }
    paths.push_back(path);
  }
  return paths;
}

Checkout Checkout::read(const std::string& folder, Memo& memo) {
  std::string git = folder + "/.git";
  if (const auto link = split_once(git_file_text(git, memo), "gitdir:")) {
    git = join_path(folder, trim(link->second));
  }
  const std::string common = join_path(git, trim(git_file_text(git + "/commondir", memo)));
  Checkout checkout;
  checkout.rules.add_file(folder, common + "/info/exclude", memo);
  for (const std::string& path : indexed_paths(git + "/index", common + "/config", memo)) {
    checkout.tracked.push_back(fmt::format("{}/{}", folder, path));
  }
  std::ranges::sort(checkout.tracked);
  return checkout;
}

bool Checkout::tracks(const std::string& path) const {
  const auto inside = std::ranges::lower_bound(tracked, path + "/");
  return std::ranges::binary_search(tracked, path) || (inside != tracked.end() && relative_to(*inside, path));
}

}  // namespace cswbuild::contents
