#include "cluster/job/params.h"

#include <fmt/core.h>

#include <array>

#include "support/text.h"

namespace cswbuild::cluster {
namespace {

/// What lies under a path of keys. Null where that is absent, or YAML's null.
const Yaml* param_at(const Yaml* node, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    node = node != nullptr ? node->find(key) : nullptr;
  }
  return node != nullptr && node->kind != Yaml::Kind::null ? node : nullptr;
}

std::optional<std::string> param_text(const Yaml* node, const fs::path& file) {
  if (node != nullptr && node->kind != Yaml::Kind::scalar) {
    throw error_at(file, node->line, fmt::format("`{}` is not a single value", node->key), "give it one value");
  }
  return node != nullptr && !node->text.empty() ? std::optional(node->text) : std::nullopt;
}

bool only_compiles(const Yaml* section) {
  return std::ranges::any_of(std::array{"compile_only", "validate_only"}, [&](std::string_view key) {
    const Yaml* value = param_at(section, {key});
    return value != nullptr && yaml_boolean(value->text) == true;
  });
}

bool names_other_device(const Yaml* device) {
  return device != nullptr && (to_lower(device->text) == "cpu" || to_lower(device->text) == "gpu");
}

void add_param_mounts(const Yaml* section, const fs::path& file, Mounts& mounts) {
  if (const Yaml* folders = param_at(section, {"mount_dirs"})) {
    append(mounts.mount_dirs, strings_of(*folders, file));
  }
  if (const Yaml* folders = param_at(section, {"python_paths"})) {
    append(mounts.python_paths, strings_of(*folders, file));
  }
}

/// Keys may be dotted or nested. `path` is that of `node`, and those under `prefix` are debug settings.
void add_debug_settings(const Yaml& node, const std::string& path, std::string_view prefix,
                        std::vector<std::string>& settings) {
  if (node.kind == Yaml::Kind::mapping) {
    for (const Yaml& item : node.items) {
      add_debug_settings(item, path + "." + item.key, prefix, settings);
    }
  } else if (node.kind == Yaml::Kind::scalar && path.starts_with(prefix)) {
    const auto boolean = yaml_boolean(node.text);
    const std::string value = boolean ? fmt::format("{}", *boolean) : node.text;
    settings.push_back(path.substr(prefix.size()) + "=" + value);
  }
}

void add_once(std::vector<std::string>& paths, const std::string& path) {
  if (std::ranges::count(paths, path) == 0) {
    paths.push_back(path);
  }
}

void add_callbacks(const Yaml* callbacks, const fs::path& file, Params& params) {
  std::optional<std::string> first;
  for (std::size_t i = 0; callbacks != nullptr && i < callbacks->items.size(); ++i) {
    const Yaml& callback = callbacks->items[i];
    if (const Yaml* flags = callback.find("GlobalFlags")) {
      add_debug_settings(*flags, "", ".csx.debug.debug_args.", params.debug_settings);
      if (const Yaml* path = flags->find("csx.debug.debug_args"); path != nullptr && !path->text.empty()) {
        add_once(params.later_debug_args, path->text);
      }
    }
    if (const Yaml* loader = callback.find("DebugArgsPath")) {
      const auto path = param_text(param_at(loader, {"debug_args_path"}), file);
      if (!first) {
        first = path.value_or("");
      } else if (path) {
        add_once(params.later_debug_args, *path);
      }
    }
  }
  add_once(params.first_debug_args, first.value_or(""));
}

/// The `init` section of the one trainer, or of each in a list.
std::vector<const Yaml*> trainer_sections(const Yaml& document) {
  std::vector<const Yaml*> sections;
  if (const Yaml* trainer = param_at(&document, {"trainer"}); trainer != nullptr && trainer->kind == Yaml::Kind::list) {
    for (const Yaml& item : trainer->items) {
      sections.push_back(param_at(&item, {"trainer", "init"}));
    }
  } else if (trainer != nullptr) {
    sections.push_back(param_at(trainer, {"init"}));
  }
  return sections;
}

void add_trainers(const std::vector<const Yaml*>& sections, const fs::path& file, Params& params) {
  params.starts_no_workers = params.is_off_cluster = !sections.empty();
  for (const Yaml* init : sections) {
    const Yaml* backend = param_at(init, {"backend"});
    params.starts_no_workers &= only_compiles(backend);
    params.is_off_cluster &=
        names_other_device(param_at(init, {"device"})) || names_other_device(param_at(backend, {"backend_type"}));
    if (!params.model_dir) {
      params.model_dir = param_text(param_at(init, {"model_dir"}), file);
    }
    add_param_mounts(param_at(backend, {"cluster_config"}), file, params.mounts);
    add_callbacks(param_at(init, {"callbacks"}), file, params);
  }
}

}  // namespace

Params params_of(const Yaml& document, const fs::path& file) {
  Params params;
  add_trainers(trainer_sections(document), file, params);
  const Yaml* runconfig = param_at(&document, {"runconfig"});
  params.starts_no_workers |= only_compiles(runconfig);
  params.is_off_cluster |= names_other_device(param_at(runconfig, {"target_device"}));
  if (const auto folder = param_text(param_at(runconfig, {"model_dir"}), file)) {
    params.model_dir = folder;
  }
  if (const auto path = param_text(param_at(runconfig, {"debug_args_path"}), file)) {
    params.first_debug_args = {*path};
  }
  if (const Yaml* settings = param_at(runconfig, {"debug_args"})) {
    add_debug_settings(*settings, "", ".", params.debug_settings);
  }
  add_param_mounts(runconfig, file, params.mounts);
  return params;
}

}  // namespace cswbuild::cluster
