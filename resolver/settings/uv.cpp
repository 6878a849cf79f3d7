#include "resolver/settings/uv.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "pyspec/name.h"
#include "resolver/settings/toml.h"
#include "support/fs/file.h"
#include "support/fs/path.h"
#include "support/text/json.h"
#include "support/text/text.h"

namespace cswbuild::resolver {
namespace {

/// Null where `table` is none, or lacks the key.
const Json& toml_member(const Json& table, const std::string& key) {
  static const Json absent;
  return table.contains(key) ? table.at(key) : absent;
}

template <class T>
std::optional<T> toml_setting(const Json& table, const std::string& key) {
  try {
    return table.contains(key) ? std::optional<T>(table.at(key).get<T>()) : std::nullopt;
  } catch (const Json::type_error&) {
    throw Error::malformed(fmt::format("`{}` has the wrong type", key));
  }
}

template <class T>
std::vector<T> toml_items(const Json& table, const std::string& key) {
  return toml_setting<std::vector<T>>(table, key).value_or(std::vector<T>());
}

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
  }

  /// Whether the file is there and has settings for uv.
  bool read(const fs::path& file) {
    const bool is_project = file.filename() == "pyproject.toml";
    const auto text = stat_path(file) ? std::optional(read_text(file, MiB)) : std::nullopt;
    if (!text || (is_project && !contains(*text, "uv"))) {
      return false;
    }
    try {
      const Json document = parse_toml(*text);
      const Json& uv = is_project ? toml_member(toml_member(document, "tool"), "uv") : document;
      read_table(toml_member(uv, "pip"), file.parent_path());
      read_table(uv, file.parent_path());
      read_pins(toml_member(uv, "sources"));
      return uv.is_object();
    } catch (const Error& error) {
      throw error.within(fmt::format("`{}`", file.native()));
    }
  }

  bool read_project_around(const fs::path& start) {
    for (fs::path folder = fs::absolute(start).lexically_normal();; folder = folder.parent_path()) {
      const bool has_own_file = read(folder / "uv.toml");
      // Even beside a `uv.toml`, the project's sources and the indexes that they name count.
      if (read(folder / "pyproject.toml") || has_own_file) {
        return true;
      }
      if (!folder.has_relative_path()) {
        return false;
      }
    }
  }

  UvSettings finish() {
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

  void read_table(const Json& table, const fs::path& folder) {
    const auto located = [&](const std::string& text) {
      return contains(text, "://") ? text : (folder / text).native();
    };
    for (const Json index : toml_items<Json::object_t>(table, "index")) {
      const auto url = toml_setting<std::string>(index, "url");
      if (!url) {
        throw Error::malformed("an `index` has no `url`");
      }
      add({.name = toml_setting<std::string>(index, "name").value_or(""),
           .url = located(*url),
           .is_default = toml_setting<bool>(index, "default").value_or(false),
           .is_explicit = toml_setting<bool>(index, "explicit").value_or(false),
           .is_flat = toml_setting<std::string>(index, "format") == "flat"});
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
  void read_pins(const Json& sources) {
    for (const auto& entry : sources.items()) {
      for (const Json& source : entry.value().is_array() ? entry.value() : Json::array({entry.value()})) {
        if (const auto name = toml_setting<std::string>(source, "index")) {
          pin(entry.key(), *name);
        }
      }
    }
  }

  void pin(std::string_view package, const std::string& index_name) {
    const auto index = std::ranges::find(settings_.indexes, index_name, &UvIndex::name);
    if (index == settings_.indexes.end()) {
      throw Error::malformed(fmt::format("the source of `{}` is an index that is not declared", package));
    }
    index->pinned.insert(pyspec::normalise_name(package));
  }

  UvSettings settings_;
  std::optional<bool> no_index_;
  std::optional<bool> offline_;
};

}  // namespace

UvSettings read_uv_settings(const fs::path& venv) {
  UvSources sources;
  sources.read_variables();
  if (const auto named = environment_variable("UV_CONFIG_FILE")) {
    if (!sources.read(*named)) {
      throw Error::malformed(fmt::format("`UV_CONFIG_FILE` names `{}`, which is not there", *named));
    }
  } else if (!uv_variable_switch("UV_NO_CONFIG").value_or(false)) {
    if (const auto project = environment_variable("UV_PROJECT"); !sources.read_project_around(project.value_or(venv))) {
      sources.read_project_around(".");
    }
    if (const auto folder = xdg_directory("XDG_CONFIG_HOME", ".config")) {
      sources.read(*folder / "uv/uv.toml");
    }
    const std::string system_folders = environment_variable("XDG_CONFIG_DIRS").value_or("/etc/xdg") + ":/etc";
    for (const std::string_view folder : split(system_folders, ":")) {
      if (sources.read(fs::path(folder) / "uv/uv.toml")) {
        break;
      }
    }
  }
  return sources.finish();
}

}  // namespace cswbuild::resolver
