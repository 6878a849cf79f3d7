#include "cli/settings/sources.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "cli/settings/merge.h"
#include "cli/settings/paths.h"
#include "cli/settings/settings_file.h"
#include "cluster/job/adapter.h"
#include "support/fs/file.h"
#include "support/fs/path.h"
#include "support/text/spelling.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

constexpr const char* named_role = "named settings";
constexpr const char* venv_role = "venv settings";

/// What the `CSWBUILD_<NAME>` variables say. An empty one says nothing.
Assignments read_variables() {
  Assignments assignments;
  for (const Option& option : all_options()) {
    const std::string variable = option.variable();
    if (const auto value = environment_variable(variable)) {
      std::vector<std::string> values{*value};
      if (option.kind == Option::Kind::list) {
        // A URL may hold a comma, and a path a space.
        const std::string_view separators = contains(*value, "://") ? " \t\n" : contains(*value, "/") ? "," : ", \t\n";
        const auto items = split(*value, separators);
        values.assign(items.begin(), items.end());
      }
      assignments.push_back({&option, std::move(values), fmt::format("`{}`", variable)});
    }
  }
  return assignments;
}

fs::path user_settings_path() {
  const auto folder = xdg_directory("XDG_CONFIG_HOME", ".config");
  return folder ? *folder / "cswbuild/config.yaml" : fs::path();
}

fs::path site_settings_path() {
  return environment_variable("CSWBUILD_SITE_CONFIG").value_or("/etc/cswbuild/config.yaml");
}

Assignments read_user_file() { return read_settings_file(user_settings_path()); }

Assignments read_site_file() {
  const fs::path file = site_settings_path();
  if (environment_variable("CSWBUILD_SITE_CONFIG") && !stat_path(file)) {
    throw Error(Failure::usage, fmt::format("`CSWBUILD_SITE_CONFIG`: there is no file `{}`", file.native()),
                "correct the variable, or unset it");
  }
  return read_settings_file(file);
}

/// For a file that was found through those settings.
Assignments read_file_without(const fs::path& file, const std::vector<std::string_view>& names) {
  Assignments assignments = read_settings_file(file);
  for (const Assignment& assignment : assignments) {
    if (std::ranges::count(names, assignment.option->name) > 0) {
      throw Error(Failure::usage, fmt::format("{} cannot be set in this file", assignment.source),
                  fmt::format("remove that line, and give `{}`", assignment.option->flag()));
    }
  }
  return assignments;
}

cluster::SoughtFile own_file(std::string role, const fs::path& path) {
  using enum cluster::SoughtFile::State;
  return {std::move(role), path, stat_path(path) ? read : absent};
}

/// Cerebras's files may hold keys that cswbuild has no use for, so only a near miss is worth a word.
void warn_of_misspelt_keys(cluster::Site& site) {
  const auto judge = [&](const fs::path& file, const std::string& key, int line, const auto& known) {
    const auto meant = std::ranges::find_if(known, [&](std::string_view name) {
      return to_lower(key) == to_lower(name) || is_misspelling(to_lower(key), to_lower(name));
    });
    if (meant != known.end() && std::ranges::count(known, key) == 0) {
      site.findings.push_back({.code = Code::cluster_key,
                               .message = fmt::format("{}: `{}` has no effect", place_in(file, line), key),
                               .hint = fmt::format("did you mean `{}`?", *meant)});
    }
  };
  for (const auto& [key, value] : site.admin.values) {
    judge(site.admin.file, key, value.line, cluster::admin_keys);
  }
  for (const auto& [key, line] : site.defaults.key_lines) {
    judge(site.defaults.file, key, line, cluster::job_default_keys);
  }
}

/// Files that look like settings, in places where people put them, and that nothing reads.
Findings find_unread_settings(const std::vector<cluster::SoughtFile>& sought) {
  const auto is_read = [&](const fs::path& file) {
    return std::ranges::any_of(sought, [&](const cluster::SoughtFile& each) {
      std::error_code absent;
      return fs::equivalent(each.path, file, absent);
    });
  };
  Findings findings;
  if (stat_file("cswbuild.yaml") && !is_read("cswbuild.yaml")) {
    findings.push_back(
        {.code = Code::settings_not_read,
         .message = "`cswbuild.yaml` in the current folder is not read",
         .hint = "name it with `--config cswbuild.yaml` or `CSWBUILD_CONFIG`, or move it into the venv"});
  }
  for (const cluster::SoughtFile& file : sought) {
    const fs::path other = fs::path(file.path).replace_extension(".yml");
    if (file.role != named_role && stat_file(other) && !is_read(other)) {
      findings.push_back({.code = Code::settings_not_read,
                          .message = fmt::format("`{}` is not read", other.native()),
                          .hint = fmt::format("rename it to `{}`", file.path.filename().native())});
    }
  }
  return findings;
}

}  // namespace

Settings load_settings(Assignments flags, const std::optional<fs::path>& jobs_venv) {
  std::vector<Assignments> sources{std::move(flags), read_variables(), {}, {}, read_user_file(), read_site_file()};
  std::vector<cluster::SoughtFile> files;
  if (const auto named = value_of(merge_settings(sources).config, existing_file)) {
    sources[2] = read_file_without(*named, {"config"});
    files.push_back(own_file(named_role, *named));
  }
  const Text venv = merge_settings(sources).venv;
  const auto folder = venv.is_default && jobs_venv ? jobs_venv : std::optional<fs::path>(venv.value);
  if (folder) {
    sources[3] = read_file_without(*folder / "cswbuild.yaml", {"config", "venv"});
    files.push_back(own_file(venv_role, *folder / "cswbuild.yaml"));
  }
  append(files, {own_file("user settings", user_settings_path()), own_file("site settings", site_settings_path())});
  Settings settings = merge_settings(sources, folder);
  cluster::Site site =
      attributed_to(settings.admin_defaults.source, [&] { return cluster::read_site(settings.admin_defaults.value); });
  site.files.insert(site.files.begin(), files.begin(), files.end());
  warn_of_misspelt_keys(site);
  append(site.findings, find_unread_settings(files));
  settings.site = std::move(site);
  return settings;
}

Assignments all_assignments(const Assignments& flags, const Settings& settings, std::set<fs::path> more_files) {
  Assignments all = flags;
  append(all, read_variables());
  std::ranges::copy(particular_files(settings), std::inserter(more_files, more_files.end()));
  more_files.insert({user_settings_path(), site_settings_path()});
  for (const fs::path& file : more_files) {
    append(all, read_settings_file(file));
  }
  return all;
}

std::vector<fs::path> particular_files(const Settings& settings) {
  std::vector<fs::path> paths;
  for (const cluster::SoughtFile& file : settings.site.files) {
    if ((file.role == named_role || file.role == venv_role) && file.state == cluster::SoughtFile::State::read) {
      paths.push_back(fs::absolute(file.path));
    }
  }
  return paths;
}

bool is_enabled_despite_errors(std::string_view name) {
  for (const auto read : {read_variables, read_user_file, read_site_file}) {
    try {
      const Assignments source = read();
      const auto found = std::ranges::find(source, find_option(name), &Assignment::option);
      if (found != source.end()) {
        return parse_boolean(found->values.front()).value_or(false);
      }
    } catch (const Error&) {
      continue;
    }
  }
  return false;
}

Findings find_misspelt_variables() {
  constexpr std::string_view prefix = "CSWBUILD_";
  std::vector<std::string> known{"CSWBUILD_USERNAME",        "CSWBUILD_PASSWORD",   "CSWBUILD_SITE_CONFIG",
                                 cluster::launched_variable, cluster::job_variable, cluster::request_variable,
                                 cluster::prestep_variable};
  std::ranges::transform(all_options(), std::back_inserter(known), &Option::variable);
  Findings findings;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name = std::string_view(*entry).substr(0, std::string_view(*entry).find('='));
    if (!name.starts_with(prefix) || std::ranges::count(known, name) > 0) {
      continue;
    }
    const auto meant = std::ranges::find_if(known, [&](const std::string& candidate) {
      return is_misspelling(to_lower(name.substr(prefix.size())), to_lower(candidate.substr(prefix.size())));
    });
    if (meant != known.end()) {
      findings.push_back({.code = Code::unknown_variable,
                          .message = fmt::format("`{}` is no setting, and has no effect", name),
                          .hint = fmt::format("did you mean `{}`?", *meant)});
    }
  }
  return findings;
}

}  // namespace cswbuild::cli
