#include "contents/editable/mentions.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <span>

#include "contents/editable/left_out.h"
#include "pyspec/source.h"
#include "support/fs/path.h"
#include "support/lookup.h"
#include "support/text/text.h"
#include "support/threads/latency.h"
#include "support/threads/parallel.h"

namespace cswbuild::contents {
namespace {

using pyspec::SourceLine;
using pyspec::SourceToken;

/// More than any path has, for code that climbs until it finds something.
constexpr int every_level = 1000;

/// The depth of a path that does not come from `__file__`.
constexpr int unknown_depth = 1'000'000;

/// What one source does with paths.
struct PathUses {
  int highest = unknown_depth;          ///< The least depth of a path that it may hand to another module.
  std::map<std::string, int> sought;    ///< The names that it joins to its own paths, with their least depths.
  std::map<std::string, int> climbing;  ///< The names that it joins to other paths, with how far it climbs from those.
};

int levels_climbed_at(std::span<const SourceToken> tokens) {
  const SourceToken& token = tokens.front();
  if (token.kind == SourceToken::Kind::string) {
    return static_cast<int>(std::ranges::count(split(token.text, "/"), ".."));
  }
  if (token.is("parents")) {
    unsigned index = every_level;
    if (tokens.size() > 2 && tokens[1].is("[")) {
      std::from_chars(tokens[2].text.data(), tokens[2].text.data() + tokens[2].text.size(), index);
    }
    return static_cast<int>(std::min<unsigned>(index, every_level)) + 1;
  }
  return token.is("dirname") || token.is("parent") || token.is("pardir") ? 1 : 0;
}

int levels_climbed(const SourceLine& line) {
  int levels = 0;
  for (std::span<const SourceToken> rest = line.tokens; !rest.empty(); rest = rest.subspan(1)) {
    levels = std::min(levels + levels_climbed_at(rest), every_level);
  }
  return levels;
}

/// The position of `a` in `a = `, `self.a = ` or `a: Path = `.
std::optional<std::size_t> assigned_at(const SourceLine& line) {
  const auto& tokens = line.tokens;
  std::size_t last = 0;
  while (last + 2 < tokens.size() && tokens[last + 1].is(".")) {
    last += 2;
  }
  const bool is_assigned = last + 1 < tokens.size() && (tokens[last + 1].is("=") || tokens[last + 1].is(":"));
  return is_assigned ? std::optional(last) : std::nullopt;
}

/// Follows the paths that come from `__file__` through the variables of one source.
class PathReader {
 public:
  PathReader(int file_depth, int root_depth, const std::set<std::string>& names)
      : root_depth_(root_depth), names_(names), depths_{{"__file__", file_depth}, {"__path__", file_depth - 1}} {}

  void read(const SourceLine& line) {
    const std::optional<std::size_t> target = assigned_at(line);
    const std::string_view variable = target ? line.tokens[*target].text : "";
    const int climbed = levels_climbed(line);
    int depth = unknown_depth;
    for (std::size_t at = target ? *target + 1 : 0; at < line.tokens.size(); ++at) {
      const bool may_loop = climbed > 0 && line.tokens[at].is(variable);
      if (const std::optional<int> start = depth_at(line, at)) {
        depth = std::min(depth, may_loop ? 0 : std::max(*start - climbed, 0));
      }
    }
    note_names(line, depth, climbed);
    if (!line.has("sys") || !line.has("path") || target) {
      uses.highest = std::min(uses.highest, depth);
    }
    if (target && depth != unknown_depth) {
      depths_[variable] = depth;
    }
  }

  PathUses uses;

 private:
  /// The file of a module `a.b` is two levels below an import root, if not three.
  [[nodiscard]] std::optional<int> depth_at(const SourceLine& line, std::size_t at) const {
    const SourceToken& token = line.tokens[at];
    const int* depth = token.kind == SourceToken::Kind::word ? value_at(depths_, token.text) : nullptr;
    int parts = 0;
    for (; token.is("__file__") && at >= 2 && line.tokens[at - 1].is("."); at -= 2) {
      ++parts;
    }
    return depth == nullptr ? std::nullopt : std::optional(parts > 0 ? root_depth_ + parts : *depth);
  }

  void note_names(const SourceLine& line, int depth, int climbed) {
    for (const SourceToken& token : line.tokens) {
      if (token.kind != SourceToken::Kind::string || contains(token.text, "://")) {
        continue;
      }
      for (const std::string_view part : split(token.text, "/")) {
        if (const std::string name(part); names_.contains(name) && depth == unknown_depth) {
          uses.climbing[name] = std::max(uses.climbing[name], climbed);
        } else if (names_.contains(name)) {
          int& least = uses.sought.try_emplace(name, depth).first->second;
          least = std::min(least, depth);
        }
      }
    }
  }

  int root_depth_;
  const std::set<std::string>& names_;
  std::map<std::string_view, int> depths_;  ///< By the name of a variable.
};

PathUses read_path_uses(const Entry& source, int root_depth, const std::set<std::string>& names, Memo& memo) {
  const std::string code = read_all(*memo.open(source), MiB, source.host_path());
  const auto is_in_code = [&](std::string_view word) { return contains(code, word); };
  if (!is_in_code("__file__") && !is_in_code("__path__") && std::ranges::none_of(names, is_in_code)) {
    return {};
  }
  const int depth = depth_of(source.host_path());
  PathReader reader(depth, root_depth, names);
  for (const SourceLine& line : pyspec::lines_of_code(code)) {
    reader.read(line);
  }
  // A path such as `Path(__file__).with_name("a")` leads to the file's folder without climbing.
  if (reader.uses.highest == depth) {
    --reader.uses.highest;
  }
  for (auto& [name, least] : reader.uses.sought) {
    least = std::min(least, depth - 1);
  }
  return std::move(reader.uses);
}

}  // namespace

int depth_of(std::string_view path) { return static_cast<int>(std::ranges::count(path, '/')); }

std::map<std::string, int> find_mentions(const Placement& placement, const Entries& entries,
                                         const std::set<std::string>& names, Memo& memo, unsigned jobs) {
  int root_depth = unknown_depth;
  for (const std::string& root : placement.source.roots) {
    root_depth = std::min(root_depth, depth_of(root));
  }
  const Fingerprint question = Fingerprint::of(fmt::format("{}", fmt::join(names, "/"))).with(root_depth);
  std::vector<PathUses> sources(entries.size());
  parallel_for(entries.size(), threads_for_files_in(placement.host_folder, jobs), [&](std::size_t i) {
    if (const Entry& entry = entries[i]; is_workers_source(entry, placement)) {
      sources[i] = memo.get<PathUses>("path uses", entry.fingerprint.with(question),
                                      [&] { return read_path_uses(entry, root_depth, names, memo); });
    }
  });
  int highest = unknown_depth;
  for (const PathUses& uses : sources) {
    highest = std::min(highest, uses.highest);
  }
  std::map<std::string, int> depths;
  const auto note = [&](const std::string& name, int depth) {
    int& least = depths.try_emplace(name, depth).first->second;
    least = std::min(least, depth);
  };
  for (const PathUses& uses : sources) {
    std::ranges::for_each(uses.sought, [&](const auto& named) { note(named.first, named.second); });
    if (highest != unknown_depth) {
      std::ranges::for_each(uses.climbing, [&](const auto& named) { note(named.first, highest - named.second); });
    }
  }
  return depths;
}

}  // namespace cswbuild::contents
