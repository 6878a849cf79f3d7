#include "pyspec/requirement.h"

#include <fmt/core.h>

#include <deque>
#include <set>

#include "pyspec/lexing.h"
#include "pyspec/name.h"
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

/// False where a `Requires-Dist` line surely adds nothing for `extra`, or for none. Most lines need no parsing for
/// that.
bool may_apply(std::string_view line, std::string_view extra) {
  return extra.empty() ? !is_only_for_an_extra(line) : contains(line, "extra");
}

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
  std::deque<Demand> pending;
  const auto ask_for = [&](const std::string& name, const std::string& extra) {
    if (installed.contains(name) && asked.emplace(name, extra).second) {
      pending.emplace_back(name, extra);
    }
  };
  std::ranges::for_each(roots, [&](const std::string& name) { ask_for(name, ""); });
  for (std::set<const std::string*> visited; !pending.empty(); pending.pop_front()) {
    const auto& [owner, extra] = pending.front();
    for (const std::string& line : *installed.at(owner)) {
      if (!may_apply(line, extra) || visited.contains(&line)) {
        continue;
      }
      const auto needed = Requirement::parse(line);
      if (needed && !needed->applies(target, extra)) {
        continue;
      }
      visited.insert(&line);
      visit(pending.front(), line, needed);
      if (needed) {
        ask_for(needed->name, "");
        std::ranges::for_each(needed->extras, [&](const std::string& wanted) { ask_for(needed->name, wanted); });
      }
    }
  }
}

}  // namespace cswbuild::pyspec
