#include "resolver/settings/uv.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "pyspec/name.h"
#include "resolver/settings/uv_logins.h"
#include "resolver/settings/uv_project.h"
#include "support/finding.h"
#include "support/fs/file.h"
#include "support/fs/path.h"
#include "support/text/json.h"
#include "support/text/text.h"
#include "support/text/toml.h"

namespace cswbuild::resolver {
namespace {

std::vector<std::string> uv_variable_words(const std::string& name, std::string_view separators = " \t\n") {
  const std::string value = environment_variable(name).value_or("");
  const auto words = split(value, separators);
  return {words.begin(), words.end()};
}

std::optional<bool> uv_variable_switch(const std::string& name) {
  const auto value = environment_variable(name);
  return value ? std::optional(parse_boolean(*value).value_or(false)) : std::nullopt;
}

/// "URL" or "name=URL".
UvIndex uv_index_of_word(std::string_view word, bool is_default) {
  const auto named = split_once(word, "=");
  if (named && named->first.find_first_of(":/") == std::string_view::npos) {
    return {.name = std::string(named->first), .url = std::string(named->second), .is_default = is_default};
  }
  return {.url = std::string(word), .is_default = is_default};
}

std::optional<Credentials> uv_index_login(std::string name) {
  std::ranges::transform(name, name.begin(),
                         [](unsigned char c) { return std::isalnum(c) != 0 ? std::toupper(c) : '_'; });
  const auto username = environment_variable("UV_INDEX_" + name + "_USERNAME");
  const auto password = environment_variable("UV_INDEX_" + name + "_PASSWORD");
  if (name.empty() || (!username && !password)) {
    return std::nullopt;
  }
  return Credentials{username.value_or(""), password.value_or("")};
}

std::string uv_location(const std::string& text, const fs::path& folder) {
  return contains(text, "://") ? text : (folder / text).native();
}

std::vector<UvIndex> uv_indexes_in(const Json& table, const fs::path& folder) {
  std::vector<UvIndex> indexes;
  for (const Json index : toml_items<Json::object_t>(table, "index")) {
    const auto url = toml_setting<std::string>(index, "url");
    if (!url) {
      throw Error::malformed("an `index` has no `url`");
    }
    const auto ignored = toml_items<int>(index, "ignore-error-codes");
    indexes.push_back({.name = toml_setting<std::string>(index, "name").value_or(""),
                       .url = uv_location(*url, folder),
                       .is_default = toml_setting<bool>(index, "default").value_or(false),
                       .is_explicit = toml_setting<bool>(index, "explicit").value_or(false),
                       .is_flat = toml_setting<std::string>(index, "format") == "flat",
                       .may_log_in = toml_setting<std::string>(index, "authenticate") != "never",
                       .ignored_statuses = {ignored.begin(), ignored.end()}});
  }
  return indexes;
}

template <class Read>
void naming_uv_file(const fs::path& file, const Read& read) {
  try {
    read();
  } catch (const Error& error) {
    throw error.within(fmt::format("`{}`", file.native()));
  }
}

/// Takes uv's sources of settings, strongest first: lists are joined, and the first value of a switch stands.
class UvSources {
 public:
  void read_variables() {
    for (const auto& [variable, is_default] : {std::pair{"UV_INDEX", false},
                                               {"UV_EXTRA_INDEX_URL", false},
                                               {"UV_DEFAULT_INDEX", true},
                                               {"UV_INDEX_URL", true}}) {
      for (const std::string& word : uv_variable_words(variable)) {
        add(uv_index_of_word(word, is_default));
      }
    }
    settings_.find_links = uv_variable_words("UV_FIND_LINKS", ",");
    settings_.insecure_hosts = uv_variable_words("UV_INSECURE_HOST");
    offline_ = uv_variable_switch("UV_OFFLINE");
    from_variables_ = settings_.indexes;
    if (const auto seconds = parse_unsigned(environment_variable("UV_HTTP_TIMEOUT").value_or("")).value_or(0)) {
      settings_.timeout = std::chrono::seconds(std::min<std::uint64_t>(seconds, 86400));
    }
  }

  /// Whether this `uv.toml` is there.
  bool read(const fs::path& file) {
    if (!stat_path(file)) {
      return false;
    }
    const std::string text = read_text(file, MiB);
    naming_uv_file(file, [&] { read_tables(parse_toml(text), file.parent_path()); });
    return true;
  }

  void read_project(const fs::path& folder) {
    read(folder / "uv.toml");
    const Json project = read_uv_project(folder);
    naming_uv_file(folder / "pyproject.toml", [&] { read_tables(project, folder); });
  }

  /// Those of the project, of its workspace's members, and of the folders that any of them depends on.
  void read_pins(const fs::path& root) {
    std::set<fs::path> seen;
    for (std::vector<fs::path> pending{root}; !pending.empty();) {
      std::error_code missing;
      const fs::path folder = fs::canonical(pending.back(), missing);
      pending.pop_back();
      if (!missing && seen.insert(folder).second) {
        const Json project = read_uv_project(folder);
        naming_uv_file(folder / "pyproject.toml", [&] {
          append(pending, uv_workspace_members(folder, project));
          append(pending, read_sources(toml_member(project, "sources"), folder));
        });
      }
    }
  }

  UvSettings finish() {
    settings_.logins = read_uv_logins();
    settings_.no_index = no_index_.value_or(false);
    settings_.offline = offline_.value_or(false);
    return std::move(settings_);
  }

 private:
  void add(UvIndex index) {
    if (index.name.empty() || std::ranges::count(settings_.indexes, index.name, &UvIndex::name) == 0) {
      index.login = uv_index_login(index.name);
      settings_.indexes.push_back(std::move(index));
    }
  }

  void read_tables(const Json& uv, const fs::path& folder) {
    read_table(toml_member(uv, "pip"), folder);
    read_table(uv, folder);
  }

  void read_table(const Json& table, const fs::path& folder) {
    const auto located = [&](const std::string& text) { return uv_location(text, folder); };
    for (UvIndex& index : uv_indexes_in(table, folder)) {
      add(std::move(index));
    }
    for (const std::string& url : toml_items<std::string>(table, "extra-index-url")) {
      add({.url = located(url)});
    }
    if (const auto url = toml_setting<std::string>(table, "index-url")) {
      add({.url = located(*url), .is_default = true});
    }
    for (const std::string& place : toml_items<std::string>(table, "find-links")) {
      settings_.find_links.push_back(located(place));
    }
    for (const std::string& host : toml_items<std::string>(table, "allow-insecure-host")) {
      settings_.insecure_hosts.push_back(host);
    }
    no_index_ = no_index_ ? no_index_ : toml_setting<bool>(table, "no-index");
    offline_ = offline_ ? offline_ : toml_setting<bool>(table, "offline");
  }

  /// A package has one source, or a list of them under markers. Any of those may be the one that was installed.
  /// Returns the folders among the sources.
  std::vector<fs::path> read_sources(const Json& sources, const fs::path& folder) {
    std::vector<fs::path> folders;
    std::vector<UvIndex> known;
    for (const auto& entry : sources.items()) {
      for (const Json& source : entry.value().is_array() ? entry.value() : Json::array({entry.value()})) {
        if (const auto name = toml_setting<std::string>(source, "index")) {
          if (known.empty()) {
            known = indexes_known_in(folder);
          }
          pin(entry.key(), *name, known);
        } else if (const auto path = toml_setting<std::string>(source, "path")) {
          folders.push_back(folder / *path);
        }
      }
    }
    return folders;
  }

  /// Those that a project's sources may name, strongest first.
  [[nodiscard]] std::vector<UvIndex> indexes_known_in(const fs::path& folder) const {
    std::vector<UvIndex> known = from_variables_;
    for (const fs::path& project : {folder, uv_workspace_root(folder)}) {
      append(known, uv_indexes_in(read_uv_project(project), project));
    }
    append(known, settings_.indexes);
    return known;
  }

  void pin(std::string_view package, const std::string& index_name, const std::vector<UvIndex>& known) {
    const auto named = std::ranges::find(known, index_name, &UvIndex::name);
    if (named == known.end()) {
      throw Error::malformed(fmt::format("the source of `{}` is an index that is not declared", package));
    }
    auto index = std::ranges::find_if(
        settings_.indexes, [&](const UvIndex& other) { return other.name == named->name && other.url == named->url; });
    if (index == settings_.indexes.end()) {  // A member's own index serves only its pins.
      index = settings_.indexes.insert(index, *named);
      index->is_default = false;
      index->is_explicit = true;
      index->login = uv_index_login(index_name);
    }
    index->pinned.insert(pyspec::normalise_name(package));
  }

  std::vector<UvIndex> from_variables_;
  UvSettings settings_;
  std::optional<bool> no_index_;
  std::optional<bool> offline_;
};

}  // namespace

UvSettings read_uv_settings(const fs::path& venv) {
  UvSources sources;
  sources.read_variables();
  auto project = find_uv_project(environment_variable("UV_PROJECT").value_or(venv));
  if (!project) {
    project = find_uv_project(".");
  }
  if (const auto named = environment_variable("UV_CONFIG_FILE")) {
    if (!sources.read(*named)) {
      throw Error::malformed(fmt::format("`UV_CONFIG_FILE` names `{}`, which is not there", *named));
    }
  } else if (!uv_variable_switch("UV_NO_CONFIG").value_or(false)) {
    if (project) {
      sources.read_project(*project);
    }
    if (const auto folder = xdg_directory("XDG_CONFIG_HOME", ".config")) {
      sources.read(*folder / "uv/uv.toml");
    }
    const std::string system_folders = environment_variable("XDG_CONFIG_DIRS").value_or("/etc/xdg") + ":/etc";
    for (const std::string_view folder : split(system_folders, ":")) {
      if (uv_variable_switch("UV_NO_SYSTEM_CONFIG").value_or(false) || sources.read(fs::path(folder) / "uv/uv.toml")) {
        break;
      }
    }
  }
  if (project) {  // Its sources are no settings, and count whichever of those are read.
    sources.read_pins(*project);
  }
  return sources.finish();
}

}  // namespace cswbuild::resolver
