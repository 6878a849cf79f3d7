#include "cluster/site/site.h"

#include <fmt/core.h>

#include <functional>

#include "support/fs/file.h"
#include "support/text/text.h"

namespace cswbuild::cluster {
namespace {

constexpr const char* job_defaults_variable = "CEREBRAS_WAFER_SCALE_CLUSTER_DEFAULTS";

void require_pairs(const Yaml& document, const fs::path& file) {
  if (document.kind != Yaml::Kind::mapping && document.kind != Yaml::Kind::null) {
    throw error_at(file, document.line, "this is no `name: value` pair",
                   "write one `name: value` on each line, with a space after the colon");
  }
}

std::string admin_key(std::string_view key) { return to_upper(replace_all(trim(key), "-", "_")); }

void warn_of_unused(const Error& error, Site& site) {
  site.findings.push_back({.code = Code::cluster_file,
                           .message = fmt::format("{}; cswbuild goes on without it", error.what()),
                           .hint = error.hint()});
}

/// Calls `read` if the file is there or if `variable` names it. Returns what went wrong.
std::optional<Error> seek_file(SoughtFile file, const char* variable, Site& site, const std::function<void()>& read) {
  std::optional<Error> fault;
  if (stat_path(file.path)) {
    try {
      read();
      file.state = SoughtFile::State::read;
    } catch (const Error& error) {
      fault = error;
      file.state = SoughtFile::State::broken;
    }
  } else if (environment_variable(variable)) {
    fault = Error(Failure::usage, fmt::format("`{}`: there is no file `{}`", variable, file.path.native()),
                  "correct the variable, or unset it");
  }
  if (fault) {
    warn_of_unused(*fault, site);
  }
  site.files.push_back(std::move(file));
  return fault;
}

void add_cluster_config(Site& site) {
  const auto named = environment_variable("CSCONFIG_PATH");
  const std::vector<fs::path> paths =
      named ? std::vector<fs::path>{*named} : std::vector<fs::path>{"/opt/cerebras/config_v2", "/opt/cerebras/config"};
  for (const fs::path& path : paths) {
    seek_file({"cluster config", path}, "CSCONFIG_PATH", site, [&] {
      site.cluster = parse_cluster_config(read_text(path, cluster_config_size_limit), path, site.findings);
    });
    if (site.files.back().state != SoughtFile::State::absent) {
      return;
    }
  }
}

void add_trust_roots(Site& site) {
  std::vector<Certificate> certificates = site.cluster ? site.cluster->certificates : std::vector<Certificate>{};
  if (const auto path = site.admin.values.find("CERTIFICATE_PATH"); path != site.admin.values.end()) {
    certificates.push_back(
        {place_in(site.admin.file, path->second.line), site.admin.file.parent_path() / path->second.text});
  }
  for (const Certificate& certificate : certificates) {
    try {
      site.trust_roots += certificate.read();
    } catch (const Error& error) {
      warn_of_unused(error, site);
    }
  }
}

AdminDefaults admin_defaults_of(const Yaml& document, const fs::path& file) {
  require_pairs(document, file);
  AdminDefaults defaults{file};
  for (const Yaml& item : document.items) {
    std::string text;
    for (const std::string& part : strings_of(item, file)) {
      text.append(text.empty() ? "" : ",").append(trim(part));
    }
    defaults.values[admin_key(item.key)] = {std::move(text), item.line};
  }
  std::erase_if(defaults.values, [](const auto& entry) { return entry.second.text.empty(); });
  return defaults;
}

}  // namespace

std::optional<std::string> AdminDefaults::text(std::string_view key) const {
  const auto found = values.find(key);
  return found != values.end() ? std::optional(found->second.text) : std::nullopt;
}

std::vector<std::string> AdminDefaults::mount_dirs() const {
  const std::string joined = text("MOUNT_DIRS").value_or("");
  std::vector<std::string> folders;
  for (const std::string_view folder : split(joined, ",")) {
    if (!trim(folder).empty()) {
      folders.emplace_back(trim(folder));
    }
  }
  return folders;
}

JobDefaults job_defaults_of(const Yaml& document, const fs::path& file) {
  require_pairs(document, file);
  const auto strings = [&](std::string_view key) {
    const Yaml* value = document.find(key);
    return value != nullptr ? strings_of(*value, file) : std::vector<std::string>{};
  };
  JobDefaults defaults{file, strings("mount_dirs"), strings("python_paths")};
  if (const Yaml* path = document.find("debug_args_path"); path != nullptr && !path->items.empty()) {
    throw error_at(file, path->line, "`debug_args_path` takes one path", "write `debug_args_path: FILE`");
  }
  if (const auto paths = strings("debug_args_path"); !paths.empty()) {
    defaults.debug_args_path = paths.front();
  }
  for (const Yaml& item : document.items) {
    defaults.key_lines[item.key] = item.line;
  }
  return defaults;
}

Site read_site(const std::optional<fs::path>& admin_defaults) {
  Site site;
  if (admin_defaults) {
    site.admin = admin_defaults_of(read_yaml(*admin_defaults), *admin_defaults);
  }
  site.files.push_back({"admin defaults", admin_defaults.value_or(""),
                        admin_defaults ? SoughtFile::State::read : SoughtFile::State::absent});
  add_cluster_config(site);
  const fs::path defaults = environment_variable(job_defaults_variable).value_or("");
  site.defaults_error = seek_file({"job defaults", defaults}, job_defaults_variable, site,
                                  [&] { site.defaults = job_defaults_of(read_yaml(defaults), defaults); });
  add_trust_roots(site);
  return site;
}

}  // namespace cswbuild::cluster
