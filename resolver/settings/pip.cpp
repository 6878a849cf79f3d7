#include "resolver/settings/pip.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "support/fs/file.h"
#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::resolver {
namespace {

using IniSection = std::map<std::string, std::string>;
using IniFile = std::map<std::string, IniSection>;

std::string setting_name(std::string_view key) {
  const std::string name = replace_all(to_lower(trim(key)), "_", "-");
  const std::string bare = name.starts_with("--") ? name.substr(2) : name;
  if (bare == "default-timeout") {
    return "timeout";
  }
  return bare == "pypi-url" ? "index-url" : bare;
}

/// As Python's `configparser` reads it: a line that is indented deeper than a key continues its value.
IniFile parse_ini(std::string_view text) {
  IniFile file;
  IniSection* section = nullptr;
  std::string* value = nullptr;
  std::size_t key_indent = 0;
  std::size_t number = 0;
  for (const std::string_view whole_line : lines(text)) {
    ++number;
    const std::string_view line = trim(whole_line);
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) {
      continue;
    }
    const std::size_t indent = whole_line.find_first_not_of(" \t");
    const std::size_t separator = line.find_first_of("=:");
    if (value != nullptr && indent > key_indent) {
      value->append("\n").append(line);
    } else if (line.starts_with('[') && contains(line, "]")) {
      section = &file[std::string(line.substr(1, line.rfind(']') - 1))];
      value = nullptr;
    } else if (section == nullptr) {
      throw Error::malformed(fmt::format("line {} comes before any `[section]`", number));
    } else if (separator == std::string_view::npos || separator == 0) {
      throw Error::malformed(fmt::format("line {} is not of the form `name = value`", number));
    } else {
      value = &((*section)[setting_name(line.substr(0, separator))] = trim(line.substr(separator + 1)));
      key_indent = indent;
    }
  }
  return file;
}

void merge_config_file(const fs::path& path, IniFile& merged) {
  if (!stat_file(path) || ::access(path.c_str(), R_OK) != 0) {
    return;
  }
  const std::string text = read_text(path, MiB);
  IniFile file;
  try {
    file = parse_ini(text);
  } catch (const Error& error) {
    throw error.within(fmt::format("`{}`", path.native()));
  }
  const IniSection defaults = file["DEFAULT"];
  for (auto& [name, section] : file) {
    section.insert(defaults.begin(), defaults.end());
    section.merge(merged[name]);
    merged[name] = std::move(section);
  }
}

std::optional<std::string> find_setting(IniFile& merged, const std::string& name) {
  const std::string variable = "PIP_" + to_upper(replace_all(name, "-", "_"));
  const std::map<std::string, std::string> aliases{{"index-url", "PIP_PYPI_URL"}, {"timeout", "PIP_DEFAULT_TIMEOUT"}};
  const std::string alias = aliases.contains(name) ? aliases.at(name) : variable;
  for (const std::string& value :
       {environment_variable(variable).value_or(""), environment_variable(alias).value_or(""), merged["install"][name],
        merged["global"][name]}) {
    if (!trim(value).empty()) {
      return std::string(trim(value));
    }
  }
  return std::nullopt;
}

bool parse_switch(std::string_view name, std::string_view value) {
  if (const auto truth = parse_boolean(value)) {
    return *truth;
  }
  throw Error::malformed(fmt::format("`{}` is neither `true` nor `false`", name));
}

/// To pip, 0 is no setting.
std::optional<std::chrono::milliseconds> parse_pip_timeout(std::string_view value) {
  constexpr double a_day = 86400;
  double seconds = 0;
  const auto [end, error] = std::from_chars(value.begin(), value.end(), seconds);
  if (error != std::errc() || end != value.end()) {
    throw Error::malformed("`timeout` is no number of seconds");
  }
  const std::chrono::duration<double> timeout(std::min(seconds, a_day));
  return seconds > 0 ? std::optional(std::chrono::ceil<std::chrono::milliseconds>(timeout)) : std::nullopt;
}

}  // namespace

std::vector<fs::path> pip_config_files(const fs::path& venv) {
  const auto named = environment_variable("PIP_CONFIG_FILE");
  if (named == "/dev/null") {
    return {};
  }
  std::vector<fs::path> files;
  const std::string site_folders = environment_variable("XDG_CONFIG_DIRS").value_or("/etc/xdg");
  for (const std::string_view folder : split(site_folders, ":")) {
    files.push_back(fs::path(folder) / "pip/pip.conf");
  }
  files.emplace_back("/etc/pip.conf");
  if (!named || !stat_path(*named)) {
    if (const auto home = home_directory()) {
      files.push_back(*home / ".pip/pip.conf");
    }
    if (const auto folder = xdg_directory("XDG_CONFIG_HOME", ".config")) {
      files.push_back(*folder / "pip/pip.conf");
    }
  }
  files.push_back(venv / "pip.conf");
  if (named) {
    files.emplace_back(*named);
  }
  return files;
}

PipSettings read_pip_settings(const std::vector<fs::path>& files) {
  IniFile merged;
  for (const fs::path& file : files) {
    merge_config_file(file, merged);
  }
  const auto list = [&](const std::string& name) {
    const std::string value = find_setting(merged, name).value_or("");
    std::vector<std::string> items;
    std::ranges::transform(split(value, " \t\r\n"), std::back_inserter(items), expand_home);
    return items;
  };
  const auto path = [&](const std::string& name) {
    const auto value = find_setting(merged, name);
    return value ? std::optional<fs::path>(expand_home(*value)) : std::nullopt;
  };
  PipSettings settings{.index_url = find_setting(merged, "index-url"),
                       .extra_index_urls = list("extra-index-url"),
                       .find_links = list("find-links"),
                       .no_index = parse_switch("no-index", find_setting(merged, "no-index").value_or("no")),
                       .cert = path("cert"),
                       .client_cert = path("client-cert"),
                       .proxy = find_setting(merged, "proxy"),
                       .trusted_hosts = list("trusted-host"),
                       .timeout = parse_pip_timeout(find_setting(merged, "timeout").value_or("0"))};
  if (!settings.proxy && parse_switch("no-proxy-env", find_setting(merged, "no-proxy-env").value_or("no"))) {
    settings.proxy = "";
  }
  // These beat `cert`, but a pip that is told which proxy to use no longer heeds them.
  if (!settings.proxy || !settings.cert) {
    for (const char* variable : {"CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"}) {
      if (const auto bundle = environment_variable(variable)) {
        settings.cert = *bundle;
      }
    }
  }
  return settings;
}

}  // namespace cswbuild::resolver
