#include "pyspec/requirement.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <iterator>
#include <set>

#include "pyspec/lexing.h"
#include "pyspec/name.h"
#include "support/error.h"
#include "support/held.h"
#include "support/stream.h"
#include "support/text/text.h"

namespace cswbuild::pyspec {
namespace {

std::optional<std::string> take_name(std::string_view& text) {
  take_while(text, is_blank);
  const std::string_view name = take_while(text, is_name_character);
  return is_valid_name(name) ? std::optional(normalise_name(name)) : std::nullopt;
}

std::optional<std::vector<std::string>> take_extras(std::string_view& text) {
  if (!take_token(text, "[") || take_token(text, "]")) {
    return std::vector<std::string>{};
  }
  std::set<std::string> extras;
  do {
    const auto extra = take_name(text);
    if (!extra) {
      return std::nullopt;
    }
    extras.insert(*extra);
  } while (take_token(text, ","));
  return take_token(text, "]") ? std::optional(std::vector(extras.begin(), extras.end())) : std::nullopt;
}

// Older metadata puts the clauses in parentheses.
std::optional<SpecifierSet> take_specifiers(std::string_view& text) {
  const bool parenthesised = take_token(text, "(");
  const std::string_view clauses = take_while(text, [](char c) { return c != ';' && c != ')'; });
  const bool closed = !parenthesised || take(text, ")");
  return closed && !trim(clauses).starts_with(',') ? SpecifierSet::parse(clauses) : std::nullopt;
}

/// Whether the line's marker is a conjunction with `extra == ...` in it.
bool is_only_for_an_extra(std::string_view line) {
  bool found = false;
  int depth = 0;
  for (std::size_t i = line.rfind(';'); i < line.size(); ++i) {
    depth += line[i] == '(' ? 1 : (line[i] == ')' ? -1 : 0);
    if (depth == 0 && line[i] == 'o' && line.substr(i).starts_with("or") &&
        contains(" \t)'\"", line.substr(i - 1, 1))) {
      return false;
    }
    found = found || (depth == 0 && line[i] == 'e' && line.substr(i).starts_with("extra =="));
  }
  return found;
}

using LineList = std::vector<const std::string*>;

/// One distribution's lines, by the extras that may make them apply.
struct LinesByExtra {
  std::map<std::string, LineList> named;
  LineList for_any;

  static LinesByExtra of(const std::vector<std::string>& lines) {
    LinesByExtra sorted;
    for (const std::string& line : lines) {
      if (!contains(line, "extra")) {
        continue;
      }
      const auto requirement = Requirement::parse(line);
      if (requirement && !requirement->marker) {
        continue;
      }
      if (const auto extras = requirement ? held(requirement->marker).named_extras() : std::nullopt) {
        std::ranges::for_each(*extras, [&](const std::string& extra) { sorted.named[extra].push_back(&line); });
      } else {
        sorted.for_any.push_back(&line);
      }
    }
    return sorted;
  }
};

/// Chooses the lines that are worth parsing for a demand, and refuses more of them than any real venv has.
class LineChooser {
 public:
  explicit LineChooser(const RequirementLines& installed) : installed_(installed) {}

  /// In the order in which they are written.
  LineList lines_for(const std::string& name, const std::string& extra) {
    const std::vector<std::string>& all = *installed_.at(name);
    LineList chosen;
    if (extra.empty()) {
      for (const std::string& line : all) {
        if (!is_only_for_an_extra(line)) {
          chosen.push_back(&line);
        }
      }
      return chosen;
    }
    const auto [sorted, is_new] = sorted_.try_emplace(name);
    if (is_new) {
      sorted->second = LinesByExtra::of(all);
    }
    std::ranges::merge(sorted->second.named[extra], sorted->second.for_any, std::back_inserter(chosen));
    count(name, chosen);
    return chosen;
  }

 private:
  void count(const std::string& name, const LineList& chosen) {
    constexpr std::uint64_t limit = 16 * MiB;
    for (const std::string* line : chosen) {
      bytes_for_extras_ += line->size();
    }
    if (bytes_for_extras_ > limit) {
      throw Error(Failure::usage,
                  fmt::format("the extras of `{}` take the requirements to be judged past the limit of {} MiB", name,
                              limit / MiB),
                  fmt::format("leave it out with `--exclude {}`, or move to another release of it", name),
                  Code::too_large);
    }
  }

  const RequirementLines& installed_;
  std::map<std::string, LinesByExtra> sorted_;
  std::uint64_t bytes_for_extras_ = 0;
};

}  // namespace

std::optional<Requirement> Requirement::parse(std::string_view text) {
  text = trim(text);
  auto name = take_name(text);
  auto extras = take_extras(text);
  if (!name || !extras) {
    return std::nullopt;
  }
  Requirement requirement;
  requirement.name = std::move(*name);
  requirement.extras = std::move(*extras);

  if (take_token(text, "@")) {
    take_while(text, is_blank);
    requirement.url = take_while(text, [](char c) { return !is_blank(c); });
    if (requirement.url.empty()) {
      return std::nullopt;
    }
  } else if (auto specifier = take_specifiers(text)) {
    requirement.specifier = std::move(*specifier);
  } else {
    return std::nullopt;
  }

  if (take_token(text, ";")) {
    requirement.marker = Marker::parse(text);
    return requirement.marker ? std::optional(std::move(requirement)) : std::nullopt;
  }
  return text.empty() ? std::optional(std::move(requirement)) : std::nullopt;
}

std::string Requirement::limit_passed_by(std::string_view text) {
  const auto sides = split_once(text, ";");
  return sides && Marker::nests_too_deeply(sides->second)
             ? fmt::format(": its marker nests deeper than the limit of {} levels", marker_nesting_limit)
             : "";
}

void walk_requirements(
    const std::vector<std::string>& roots, const RequirementLines& installed, const Target& target,
    const std::function<void(const Demand&, const std::string& line, const std::optional<Requirement>&)>& visit) {
  std::set<Demand> asked;
  LineChooser chooser(installed);
  std::deque<std::pair<Demand, LineList>> pending;
  const auto ask_for = [&](const std::string& name, const std::string& extra) {
    if (installed.contains(name) && asked.emplace(name, extra).second) {
      pending.emplace_back(Demand(name, extra), chooser.lines_for(name, extra));
    }
  };
  std::ranges::for_each(roots, [&](const std::string& name) { ask_for(name, ""); });
  for (std::set<const std::string*> visited; !pending.empty(); pending.pop_front()) {
    const auto& [demand, chosen] = pending.front();
    for (const std::string* line : chosen) {
      if (visited.contains(line)) {
        continue;
      }
      const auto needed = Requirement::parse(*line);
      if (needed && !needed->applies(target, demand.second)) {
        continue;
      }
      visited.insert(line);
      visit(demand, *line, needed);
      if (needed) {
        ask_for(needed->name, "");
        std::ranges::for_each(needed->extras, [&](const std::string& wanted) { ask_for(needed->name, wanted); });
      }
    }
  }
}

}  // namespace cswbuild::pyspec
