#include "contents/activation/pixi.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/fs/path.h"
#include "support/shell.h"
#include "support/text/encoding.h"
#include "support/text/json.h"
#include "support/text/text.h"
#include "support/text/toml.h"

namespace cswbuild::contents {
namespace {

#if defined(__aarch64__)
constexpr const char* pixi_platform = "linux-aarch64";
#elif defined(__powerpc64__)
constexpr const char* pixi_platform = "linux-ppc64le";
#else
constexpr const char* pixi_platform = "linux-64";
#endif

/// Null where a key on the way is missing.
const Json& toml_at(const Json& table, std::initializer_list<std::string_view> keys) {
  static const Json nothing;
  const Json* value = &table;
  for (const std::string_view key : keys) {
    const auto found = value->find(key);
    value = found != value->end() ? &*found : &nothing;
  }
  return *value;
}

/// The tables of an environment's features. An earlier one outranks a later, and the default comes last.
std::vector<const Json*> pixi_features(const Json& root, const std::string& environment) {
  const Json& definition = toml_at(root, {"environments", environment});
  std::vector<const Json*> features;
  for (const Json& name : definition.is_object() ? toml_at(definition, {"features"}) : definition) {
    features.push_back(&toml_at(root, {"feature", name.get<std::string>()}));
  }
  if (toml_at(definition, {"no-default-feature"}) != true) {
    features.push_back(&root);
  }
  return features;
}

/// A feature has the scripts of its most specific target alone, and the variables of all.
void add_pixi_feature(const Json& feature, std::string_view project, PixiActivation& all) {
  bool has_scripts = false;
  for (const Json* target : {&toml_at(feature, {"target", pixi_platform}), &toml_at(feature, {"target", "linux"}),
                             &toml_at(feature, {"target", "unix"}), &feature}) {
    for (const auto& [name, value] : toml_at(*target, {"activation", "env"}).items()) {
      if (is_variable_name(name)) {
        all.variables.try_emplace(name, value.get<std::string>());
      }
    }
    const Json& scripts = toml_at(*target, {"activation", "scripts"});
    if (!has_scripts && !scripts.is_null()) {
      has_scripts = true;
      for (const Json& script : scripts) {
        all.scripts.push_back(join_path(project, script.get<std::string>()));
      }
    }
  }
}

/// The parser does not keep the manifest's order, so each variable is put behind those that its value names.
void export_in_order(const std::string& name, std::map<std::string, std::string>& due, ActivationStep& step) {
  const auto variable = due.extract(name);
  if (variable.empty()) {
    return;
  }
  for (const std::string& other : variables_expanded_in(variable.mapped())) {
    if (other != name && !due.contains(other)) {
      step.inputs.insert(other);
    }
    export_in_order(other, due, step);
  }
  step.command +=
      "\neval " + shell_word(fmt::format("export {}=\"{}\"", name, replace_all(variable.mapped(), "\"", "\\\"")));
}

}  // namespace

PixiActivation parse_pixi_activation(std::string_view text, std::string_view manifest, const std::string& environment) {
  const Json document = parse_toml(decode_text(text));
  const Json& root = name_of(manifest) == "pyproject.toml" ? toml_at(document, {"tool", "pixi"}) : document;
  const std::string project(parent_of(manifest));
  PixiActivation activation{.own = {{"PIXI_PROJECT_ROOT", project},
                                    {"PIXI_PROJECT_MANIFEST", std::string(manifest)},
                                    {"PIXI_ENVIRONMENT_NAME", environment}}};
  try {
    for (const Json* table :
         {&toml_at(root, {"workspace"}), &toml_at(root, {"project"}), &toml_at(document, {"project"})}) {
      if (const Json& name = toml_at(*table, {"name"}); name.is_string()) {
        activation.own.try_emplace("PIXI_PROJECT_NAME", name.get<std::string>());
      }
    }
    for (const Json* feature : pixi_features(root, environment)) {
      add_pixi_feature(*feature, project, activation);
    }
  } catch (const Json::exception&) {
    throw Error::malformed("a feature, a script or a variable is no string");
  }
  return activation;
}

std::vector<ActivationStep> pixi_steps(const PixiActivation& activation, const std::string& manifest) {
  // They are not exported, and so do not ship by themselves.
  std::vector<ActivationStep> steps{{manifest, ":"}};
  for (const auto& [name, value] : activation.own) {
    steps.front().command += fmt::format("\n{}={}", name, shell_word(value));
  }
  std::ranges::transform(activation.scripts, std::back_inserter(steps), users_script_step);
  ActivationStep last{manifest, ":"};
  for (auto due = activation.variables; !due.empty();) {
    export_in_order(std::string(due.begin()->first), due, last);
  }
  steps.push_back(std::move(last));
  return steps;
}

}  // namespace cswbuild::contents
