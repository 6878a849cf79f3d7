#include <fmt/core.h>

#include "cli/commands/commands.h"
#include "cli/report/render.h"
#include "cli/report/report.h"
#include "cli/settings/request.h"
#include "contents/secrets.h"
#include "pipeline/site_check.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

/// It holds no password.
struct ReportedSetting {
  std::string name;
  std::vector<std::string> values;
  std::string source;  ///< Empty for a default.
};

struct ReportedFile {
  std::string role;
  std::string path;
  std::string state;
};

struct ReportedConfig {
  std::vector<ReportedSetting> settings;
  std::vector<ReportedFile> files;
  std::vector<ReportedSetting> cluster;
};

/// Hides a login, a query and any other credential. It parses nothing, since a malformed value may hold a password too.
std::string without_secrets(std::string value) {
  const std::size_t scheme_end = value.find("://");
  const bool is_url = scheme_end != std::string::npos;
  const std::size_t start = is_url ? scheme_end + 3 : 0;
  const std::size_t at = value.substr(0, value.rfind("@sha256:")).rfind('@');
  const std::string_view head = std::string_view(value).substr(0, value.find(':'));
  const bool is_path =
      value.starts_with('/') || head == "oci" || head == "dir" || head == "sif" || head.ends_with("-archive");
  if (at != std::string::npos && at >= start && (is_url || (!is_path && head.size() < at))) {
    value.replace(start, at - start, "****");
  }
  const std::size_t query = is_url ? value.find('?') : std::string::npos;
  return contents::without_credentials(query == std::string::npos ? value : value.substr(0, query) + "?****");
}

std::string shown_variable(const std::string& word) {
  const auto parts = split_once(word, "=");
  return parts && contents::is_secret_variable(parts->first, parts->second) ? fmt::format("{}=****", parts->first)
                                                                            : word;
}

ReportedSetting shown_setting(std::string_view name, std::vector<std::string> values, std::string source) {
  std::erase(values, "");
  std::ranges::transform(values, values.begin(), without_secrets);
  return {std::string(name), std::move(values), std::move(source)};
}

std::vector<ReportedSetting> cluster_values(const cluster::Site& site) {
  std::vector<ReportedSetting> values;
  if (const auto& config = site.cluster) {
    const std::string source = fmt::format("`{}`", config->file.native());
    values = {shown_setting("cluster", {config->name}, source), shown_setting("server", {config->server}, source),
              shown_setting("authority", {config->authority}, source),
              shown_setting("namespaces", config->namespaces, source)};
    for (const cluster::Certificate& certificate : config->certificates) {
      values.push_back({"certificate", {certificate.file.value_or("(in the file)")}, certificate.source});
    }
  }
  for (const auto& [key, value] : site.admin.values) {
    const bool is_known = std::ranges::count(cluster::admin_keys, key) > 0;  // Any other may be a secret.
    values.push_back(shown_setting(
        key, key == "MOUNT_DIRS" ? site.admin.mount_dirs() : std::vector{is_known ? value.text : "(not used)"},
        place_in(site.admin.file, value.line)));
  }
  const cluster::JobDefaults& defaults = site.defaults;
  const auto add_default = [&](const std::string& key, const std::vector<std::string>& paths) {
    if (const auto line = defaults.key_lines.find(key); line != defaults.key_lines.end()) {
      values.push_back(shown_setting(key, paths, place_in(defaults.file, line->second)));
    }
  };
  add_default("mount_dirs", defaults.mount_dirs);
  add_default("python_paths", defaults.python_paths);
  add_default("debug_args_path", {defaults.debug_args_path.value_or("")});
  return values;
}

ReportedFile shown_file(const cluster::SoughtFile& file) {
  using enum cluster::SoughtFile::State;
  const char* missing = file.path.empty() ? "not named" : "absent";
  return {file.role, file.path, file.state == read ? "read" : (file.state == broken ? "broken" : missing)};
}

ReportedConfig describe_config(const Settings& settings) {
  ReportedConfig config{.cluster = cluster_values(settings.site)};
  for (const Option& option : all_options()) {
    if (option.group != Group::config) {
      std::vector<std::string> words = option.in(settings).words;
      std::ranges::transform(words, words.begin(),
                             [&](auto& word) { return option.name == "env" ? shown_variable(word) : word; });
      config.settings.push_back(shown_setting(option.name, std::move(words), option.in(settings).source));
    }
  }
  std::ranges::transform(settings.site.files, std::back_inserter(config.files), shown_file);
  return config;
}

std::string settings_table(std::string_view heading, const std::vector<ReportedSetting>& settings) {
  std::vector<Row> rows;
  for (const auto& [name, values, source] : settings) {
    if (values.empty() && source.empty()) {
      continue;
    }
    rows.push_back({name, values.empty() ? "" : values.front(), source.empty() ? "default" : source});
    for (std::size_t i = 1; i < values.size(); ++i) {
      rows.push_back({"", values[i], ""});
    }
  }
  return render_table({{heading}, {"Value"}, {"From"}}, std::move(rows));
}

std::string config_tables(const ReportedConfig& config) {
  std::vector<Row> files;
  files.reserve(config.files.size());
  for (const ReportedFile& file : config.files) {
    files.push_back({file.role, file.state, file.path});
  }
  return settings_table("Setting", config.settings) + '\n' +
         render_table({{"File"}, {"State"}, {"Path"}}, std::move(files)) +
         (config.cluster.empty() ? "" : '\n' + settings_table("Cluster", config.cluster));
}

Json setting_json(const ReportedSetting& setting) {
  return {{"name", setting.name}, {"values", setting.values}, {"source", setting.source}};
}

Json sought_file_json(const ReportedFile& file) {
  return {{"role", file.role}, {"path", file.path}, {"state", file.state}};
}

Json config_json(const ReportedConfig& config) {
  return {{"settings", json_array(config.settings, setting_json)},
          {"files", json_array(config.files, sought_file_json)},
          {"cluster", json_array(config.cluster, setting_json)}};
}

using pipeline::Trial;

/// Unset unless the user or the site has set it.
template <class Make>
auto tried_if(const Text& setting, Make make) {
  return setting.value ? std::optional(pipeline::Tried<decltype(make())>::of(make)) : std::nullopt;
}

pipeline::SiteRequest site_request(const Settings& settings) {
  const auto base = [&] { return base_endpoint(settings, settings.base); };
  return {.cluster_files = settings.site.findings,
          .registry = tried_if(settings.registry, [&] { return registry_endpoint(settings); }),
          .output = tried_if(settings.output, [&] { return output_of(settings.output); }),
          .cache_folder = tried_if(settings.cache_dir, [&] { return cache_folder_of(settings).value(); }),
          .venv = tried_if(settings.venv, [&] { return venv_request(settings); }),
          .base = tried_if(settings.base.value == "host" ? Text() : settings.base, base),
          .resolve = {.index_url = settings.index_url.value,
                      .extra_index_urls = settings.extra_index_url.value,
                      .wheel_cache = settings.wheel_cache.value,
                      .offline = settings.offline.value}};
}

std::string_view result_name(Trial::Result result) {
  return result == Trial::Result::ok ? "ok" : (result == Trial::Result::failed ? "failed" : "skipped");
}

Json trial_json(const Trial& trial) {
  return {
      {"name", trial.name}, {"result", result_name(trial.result)}, {"message", trial.message}, {"hint", trial.hint}};
}

std::string trials_table(const std::vector<Trial>& trials) {
  std::vector<Row> rows;
  rows.reserve(trials.size());
  for (const Trial& trial : trials) {
    rows.push_back({trial.name, std::string(result_name(trial.result)), trial.message});
    if (!trial.hint.empty()) {
      rows.push_back({"", "", "hint: " + trial.hint});
    }
  }
  return render_table({{"Check"}, {"Result"}, {"Detail"}}, std::move(rows));
}

}  // namespace

void config_command(const Call& call) {
  Report& report = call.report;
  const ReportedConfig config = describe_config(call.settings);
  report.fields = config_json(config);
  if (!call.settings.check.value) {
    report.text = config_tables(config);
    return;
  }
  const std::vector<Trial> trials = pipeline::try_site(site_request(call.settings));
  report.fields["checks"] = json_array(trials, trial_json);
  report.text = trials_table(trials);
  if (const auto failures = std::ranges::count(trials, Trial::Result::failed, &Trial::result); failures > 0) {
    throw Error(Failure::unfinished, fmt::format("{} of the site's set-up failed", count_of(failures, "check")),
                "`cswbuild config` shows where each setting comes from", Code::site_check);
  }
}

}  // namespace cswbuild::cli
