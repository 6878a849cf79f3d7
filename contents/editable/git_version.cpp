#include "contents/editable/git_version.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "contents/editable/git.h"
#include "contents/editable/left_out.h"
#include "pyspec/source.h"
#include "support/fs/path.h"
#include "support/text/text.h"
#include "support/threads/latency.h"
#include "support/threads/parallel.h"

namespace cswbuild::contents {
namespace {

/// Stands among the names of the functions that some code calls for a question to git.
constexpr std::string_view git_itself = "<git>";

/// Stands among the names of a module's functions for the code that runs as it is imported.
constexpr std::string_view module_itself = "<module>";

/// The libraries that ask git, each with a function by which they do.
constexpr auto askers_of_git =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"dunamai", "from_any_vcs"},
                                                                  {"dunamai", "from_git"},
                                                                  {"git", "Repo"},
                                                                  {"pygit2", "Repository"},
                                                                  {"setuptools_scm", "get_version"},
                                                                  {"versioningit", "get_version"}});

/// For each function of a module, the names of those that it calls.
using CallsByFunction = std::map<std::string, std::set<std::string>, std::less<>>;

/// The command may be one string or a list of them. Versioneer's has the program in a variable.
bool runs_git(const pyspec::SourceLine& line) {
  static constexpr auto questions =
      std::to_array<std::string_view>({"describe", "log", "rev-list", "rev-parse", "tag"});
  bool names_git = line.has("GITS");
  for (const pyspec::SourceToken& token : line.tokens) {
    const auto words = split(token.kind == pyspec::SourceToken::Kind::string ? token.text : "", " ");
    names_git = names_git || (!words.empty() && name_of(words.front()) == "git");
    if (names_git && std::ranges::find_first_of(words, questions) != words.end()) {
      return line.has("(");
    }
  }
  return false;
}

std::set<std::string> calls_in(const pyspec::SourceLine& line, const std::set<std::string_view>& imported) {
  std::set<std::string> calls;
  for (std::size_t i = 0; i + 1 < line.tokens.size(); ++i) {
    if (line.tokens[i + 1].is("(") && line.tokens[i].kind == pyspec::SourceToken::Kind::word &&
        (i == 0 || !line.tokens[i - 1].is("def"))) {
      calls.emplace(line.tokens[i].text);
    }
  }
  const auto is_used = [&](const auto& asker) {
    return imported.contains(asker.first) && calls.contains(std::string(asker.second));
  };
  if (runs_git(line) || std::ranges::any_of(askers_of_git, is_used)) {
    calls.emplace(git_itself);
  }
  return calls;
}

/// Whether the block that this line opens is passed over when all goes well in an import. Code that asks git only
/// where it finds no metadata does not ask on a worker, which has the metadata.
bool opens_a_detour(const pyspec::SourceLine& line) {
  return line.tokens.front().is("except") || (line.tokens.front().is("if") && line.has("__name__"));
}

CallsByFunction list_calls(std::string_view code) {
  CallsByFunction functions;
  std::set<std::string_view> imported;
  std::vector<std::pair<std::size_t, std::string_view>> blocks;  // The indent of each that is open, and its function.
  for (const pyspec::SourceLine& line : pyspec::lines_of_code(code)) {
    std::erase_if(blocks, [&](const auto& block) { return block.first >= line.indent; });
    const auto def = std::ranges::find_if(line.tokens, [](const auto& token) { return token.is("def"); });
    if (line.tokens.end() - def > 1) {
      blocks.emplace_back(line.indent, def[1].text);
    } else if (opens_a_detour(line)) {
      blocks.emplace_back(line.indent, "");
    } else if (line.has("import")) {
      std::ranges::transform(line.tokens, std::inserter(imported, imported.end()), &pyspec::SourceToken::text);
    }
    functions[std::string(blocks.empty() ? module_itself : blocks.back().second)].merge(calls_in(line, imported));
  }
  return functions;
}

/// All that `function` calls, be it through other functions of its module.
std::set<std::string> reached_from(std::string_view function, const CallsByFunction& functions) {
  std::set<std::string> reached;
  for (std::vector<std::string_view> due{function}; !due.empty();) {
    const auto found = functions.find(due.back());
    due.pop_back();
    if (found != functions.end()) {
      std::ranges::copy_if(found->second, std::back_inserter(due),
                           [&](const std::string& called) { return reached.insert(called).second; });
    }
  }
  return reached;
}

/// Between modules, functions are matched by name alone, so only those count whose names say what they are for.
bool is_about_a_version(std::string_view function) {
  static constexpr auto topics = std::to_array<std::string_view>({"commit", "git", "revision", "version"});
  return std::ranges::any_of(topics, [&](std::string_view topic) { return contains(function, topic); });
}

struct GitQuestions {
  std::vector<std::string> asking;     ///< The module's functions that ask git.
  std::vector<std::string> on_import;  ///< The functions that an import of it calls.
};

GitQuestions read_git_questions(const Entry& source, Memo& memo) {
  const std::string code = read_all(*memo.open(source), MiB, source.host_path());
  const CallsByFunction functions = list_calls(is_about_a_version(code) ? std::string_view(code) : "");
  GitQuestions questions;
  for (const auto& [name, calls] : functions) {
    if (is_about_a_version(name) && reached_from(name, functions).contains(std::string(git_itself))) {
      questions.asking.push_back(name);
    }
  }
  std::ranges::copy_if(reached_from(module_itself, functions), std::back_inserter(questions.on_import),
                       [&](const std::string& name) {
                         return name == git_itself || (is_about_a_version(name) && !functions.contains(name));
                       });
  return questions;
}

bool is_in_a_checkout(std::string_view folder) {
  while (!folder.empty() && !is_checkout(std::string(folder))) {
    folder = parent_of(folder);
  }
  return !folder.empty();
}

/// The modules of packages and those in a root. A file elsewhere is a script, which nothing imports.
std::vector<const Entry*> importable_sources(const Placement& placement, const Entries& entries) {
  std::set<std::string> folders(placement.source.roots.begin(), placement.source.roots.end());
  for (const Entry& entry : entries) {
    if (name_of(entry.path) == "__init__.py") {
      folders.emplace(parent_of(entry.host_path()));
    }
  }
  std::vector<const Entry*> sources;
  for (const Entry& entry : entries) {
    const std::string path = entry.host_path();
    if (is_workers_source(entry, placement) &&
        (folders.contains(std::string(parent_of(path))) || folders.contains(path))) {
      sources.push_back(&entry);
    }
  }
  return sources;
}

}  // namespace

Findings check_version_from_git(const Placement& placement, const Entries& entries, Memo& memo, unsigned jobs) {
  const std::vector<const Entry*> sources = importable_sources(placement, entries);
  std::vector<GitQuestions> questions(sources.size());
  parallel_for(sources.size(), threads_for_files_in(placement.host_folder, jobs), [&](std::size_t i) {
    questions[i] = memo.get<GitQuestions>("git questions", sources[i]->fingerprint,
                                          [&] { return read_git_questions(*sources[i], memo); });
  });
  std::set<std::string> asking{std::string(git_itself)};
  std::map<std::string, std::vector<std::string>> called;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    asking.insert(questions[i].asking.begin(), questions[i].asking.end());
    called.emplace(sources[i]->host_path(), std::move(questions[i].on_import));
  }
  std::vector<std::string> modules;
  for (const auto& [path, functions] : called) {
    if (std::ranges::any_of(functions, [&](const std::string& name) { return asking.contains(name); })) {
      modules.push_back(path);
    }
  }
  if (modules.empty() || !is_in_a_checkout(placement.source.project)) {
    return {};
  }
  return {
      {.code = Code::editable_left_out,
       .message =
           fmt::format("importing {} asks git about the checkout, which the workers will lack", quoted_list(modules)),
       .hint = "there the import fails or gets another answer: take the version from `importlib.metadata` instead"}};
}

}  // namespace cswbuild::contents
