#include "worker/rehearsal/stage.h"

#include <unistd.h>

#include <array>

#include "cluster/job/adapter.h"
#include "support/finding.h"
#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::worker {
namespace {

/// What these lead to on this machine is watched, and judged as any other use. The last two name the user.
constexpr auto search_variables = std::to_array<std::string_view>(
    {"LD_LIBRARY_PATH", "LD_PRELOAD", "PATH", "PYTHONHOME", "PYTHONNOUSERSITE", "PYTHONUSERBASE", "LOGNAME", "USER"});

std::vector<std::string> names_of_variables() {
  std::vector<std::string> names;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view text = *variable;
    names.emplace_back(text.substr(0, text.find('=')));
  }
  std::ranges::sort(names);
  return names;
}

bool is_thread_limit(std::string_view name) { return name.ends_with("_NUM_THREADS"); }

bool is_always_given(std::string_view name) {
  return std::ranges::count(search_variables, name) > 0 || is_thread_limit(name);
}

}  // namespace

std::vector<std::string> thread_limits() {
  std::vector<std::string> limits;
  for (const std::string& name : names_of_variables()) {
    if (is_thread_limit(name)) {
      limits.push_back(name + "=" + environment_variable(name).value_or(""));
    }
  }
  return limits;
}

Stage::Stage(const Script& script, const Setting& setting)
    : script_(script), setting_(setting), scratch_(real_location(setting.temporary)) {
  for (const Entry& file : performer_files(scratch_.path().native(), setting.job_file)) {
    write_file(file.path, read_some(*file.open(), file.size), Durability::unsynced);
  }
  write_file(scratch_.path() / "interposer.so", interposer_library(), Durability::unsynced);
  make_directories(scratch_.path() / "tmp");
  make_directories(scratch_.path() / "work");
}

Uses Stage::withheld_variables() const {
  Uses variables;
  for (const std::string& name : names_of_variables()) {
    if (!is_always_given(name) && !name.starts_with("CSWBUILD_") && !setting_.variables.contains(name) &&
        name != "HOME" && name != "PYTHONPATH" && name != "TMPDIR") {
      variables.push_back({Use::Kind::variable, name});
    }
  }
  return variables;
}

Uses Stage::all_that_is_withheld() const {
  Uses all = withheld_variables();
  if (setting_.home.size() > 1 && !setting_.shares_home) {
    all.push_back({Use::Kind::home, setting_.home, setting_.home});
  }
  if (script_.folder.empty()) {
    all.push_back({Use::Kind::working_folder, setting_.folder, setting_.folder});
  }
  return all;
}

std::string Stage::users_path(const std::string& path) const {
  const auto inside = relative_to(path, scratch_.path().native());
  if (!inside) {
    return path;
  }
  const auto parts = split_once(*inside, "/");
  if (parts && parts->first.starts_with("home-")) {
    return join_path(setting_.home, parts->second);
  }
  return parts && parts->first == "work" ? join_path(setting_.folder, parts->second) : "";
}

/// A folder with links to those of the user's things. Runs share it, so that what one has cached serves the next.
std::string Stage::home_with(const Uses& given) {
  std::set<std::string> paths(setting_.from_home.begin(), setting_.from_home.end());
  for (const Use& use : given) {
    if (use.kind == Use::Kind::home) {
      paths.insert(use.path);
    }
  }
  if (setting_.shares_home || paths.contains(setting_.home)) {
    return setting_.home;
  }
  const auto [home, is_new] = homes_.try_emplace(paths, scratch_.path() / ("home-" + std::to_string(homes_.size())));
  make_directories(home->second);
  for (auto path = paths.begin(); is_new && path != paths.end(); ++path) {
    const auto covers_it = [&](const std::string& other) { return other != *path && relative_to(*path, other); };
    if (std::ranges::none_of(paths, covers_it)) {
      const fs::path link = home->second / relative_to(*path, setting_.home).value_or("");
      make_directories(link.parent_path());
      fs::create_symlink(*path, link);
    }
  }
  return home->second;
}

Command Stage::wrapper() const {
  if (!setting_.bubblewrap) {
    return {};
  }
  const Bubblewrap& bubblewrap = *setting_.bubblewrap;
  Command words = bubblewrap.start();
  append(words, {setting_.changes_nothing ? "--ro-bind" : "--bind", "/", "/"});
  append(words, bubblewrap.devices());
  if (!setting_.changes_nothing) {
    append(words, {"--bind", "/dev/shm", "/dev/shm"});
  }
  for (const std::string& folder : setting_.discarded) {
    append(words, bubblewrap.protect(folder, folder));
  }
  for (const std::string& path : setting_.read_only) {
    append(words, {"--ro-bind", path, path});
  }
  append(words, {"--bind", scratch_.path(), scratch_.path(), "--chdir", "/"});
  return words;
}

std::vector<std::pair<std::string, bool>> Stage::write_rules() const {
  std::vector<std::pair<std::string, bool>> rules{{scratch_.path(), true}};
  for (const std::string& path : setting_.read_only) {
    rules.emplace_back(path, false);
  }
  if (setting_.changes_nothing) {
    for (const std::string& name :
         setting_.bubblewrap ? std::vector<std::string>() : names_in_if_readable("/dev/shm")) {
      rules.emplace_back("/dev/shm/" + name, false);
    }
    append(rules, {{"/dev", true}, {"/proc", true}});
    for (const std::string& folder : setting_.discarded) {
      rules.emplace_back(folder, setting_.bubblewrap && setting_.bubblewrap->discards_writes);
    }
    rules.emplace_back("", false);
  }
  return rules;
}

std::vector<Outcome> Stage::perform(std::vector<std::string> steps, const Conditions& conditions) {
  Script script = script_;
  script.steps = std::move(steps);
  script.folder = script.folder.empty() ? (scratch_.path() / "work").native() : script.folder;
  Watch watch{.venv = setting_.venv,
              .scratch = scratch_.path(),
              .wrapper = wrapper(),
              .variables = setting_.variables,
              .refused = conditions.refused,
              .writes = write_rules()};
  watch.variables["HOME"] = home_with(conditions.given);
  watch.variables["TMPDIR"] = scratch_.path() / "tmp";
  if (const auto paths = environment_variable("PYTHONPATH")) {
    watch.variables["PYTHONPATH"] = cluster::without_adapter(*paths);
  }
  std::ranges::copy_if(names_of_variables(), std::inserter(watch.inherited, watch.inherited.end()), is_always_given);
  for (const Use& use : conditions.given) {
    if (use.kind == Use::Kind::working_folder) {
      script.folder = use.path;
    } else if (use.kind == Use::Kind::variable && use.path.empty()) {
      watch.inherited.insert(use.name);
    } else if (use.kind == Use::Kind::variable) {
      watch.variables[use.name] = use.path;
    }
  }
  return perform_watched(script, watch, setting_.listener);
}

}  // namespace cswbuild::worker
