#include "contents/activation/steps.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "contents/activation/pixi.h"
#include "scanner/edits.h"
#include "support/fs/path.h"
#include "support/shell.h"
#include "support/text/json.h"
#include "support/text/text.h"

namespace cswbuild::contents {
namespace {

constexpr std::string_view name_characters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789";
constexpr std::string_view condas_state = "conda-meta/state";
constexpr std::string_view pixis_note = "conda-meta/pixi";

bool is_as_a_package_installed_it(const scanner::Environment& environment, const TreeFile& file, Memo& memo) {
  const std::size_t index = environment.index_of(file);
  return std::ranges::any_of(environment.distributions, [&](const scanner::Distribution& package) {
    const auto owned = std::ranges::lower_bound(package.files, index, {}, &scanner::OwnedFile::index);
    return owned != package.files.end() && owned->index == index &&
           !scanner::differs_from_record(environment, *owned, memo);
  });
}

Json read_json_object(const std::string& path) {
  const std::string text = read_file(path, MiB);
  try {
    if (Json json = parse_json(text, "it"); json.is_object()) {
      return json;
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the parser's message may quote a secret.
  }
  throw Error::malformed(fmt::format("`{}` is no JSON object", path));
}

/// YAML's numbers and booleans reach conda's state as they are, and conda prints them as Python does.
std::string as_conda_prints(const Json& value) {
  if (value.is_boolean()) {
    return value.get<bool>() ? "True" : "False";
  }
  return value.is_string() ? value.get<std::string>() : to_text(value);
}

/// conda and mamba put each name in upper case, and keep `PATH` to themselves.
std::string exports_of(const Json& variables, bool keeps_case) {
  std::string command = ":";
  for (const auto& [key, value] : variables.items()) {
    const std::string name = keeps_case ? key : to_upper(key);
    if (!is_variable_name(name) || name == "PATH") {
      continue;
    }
    command += value.is_null() || value == "***unset***"
                   ? fmt::format("\nunset {}", name)
                   : fmt::format("\nexport {}={}", name, shell_word(as_conda_prints(value)));
  }
  return command;
}

std::vector<ActivationStep> steps_of_pixi(const std::string& note_path) {
  const Json note = read_json_object(note_path);
  const std::string manifest = as_conda_prints(note.value("manifest_path", Json("")));
  const std::string text = read_file(manifest, MiB);
  try {
    return pixi_steps(
        parse_pixi_activation(text, manifest, as_conda_prints(note.value("environment_name", Json("default")))),
        manifest);
  } catch (const Error& error) {
    throw error.within(fmt::format("`{}`", manifest));
  }
}

}  // namespace

bool is_variable_name(std::string_view name) {
  return !name.empty() && name.find_first_not_of(name_characters) == std::string_view::npos &&
         (name.front() < '0' || name.front() > '9');
}

std::set<std::string> variables_expanded_in(std::string_view text) {
  std::set<std::string> names;
  for (std::size_t at = text.find('$'); at != std::string_view::npos; at = text.find('$', at + 1)) {
    const std::string_view rest = text.substr(at + (text.substr(at).starts_with("${") ? 2 : 1));
    const std::string_view name = rest.substr(0, rest.find_first_not_of(name_characters));
    if (is_variable_name(name) && !name.starts_with("BASH") && !name.starts_with("ZSH")) {
      names.emplace(name);
    }
  }
  return names;
}

ActivationStep users_script_step(const std::string& path) {
  const std::string text = stat_file(path) ? read_file(path, MiB) : "";
  std::set<std::string> inputs = variables_expanded_in(text);
  std::erase_if(inputs, [&](const std::string& name) { return contains(text, name + "="); });
  return {.file = path, .command = ". " + shell_word(path), .inputs = std::move(inputs)};
}

std::vector<const TreeFile*> activation_files(const scanner::Environment& environment, std::string_view graft) {
  std::vector<const TreeFile*> files;
  const auto add = [&](std::string_view folder, std::string_view ending) {
    const std::string full = join_path(graft, folder);
    for (const TreeFile& file : environment.files_under(full)) {
      if (parent_of(file.path) == full && file.path.ends_with(ending) && !name_of(file.path).starts_with('.') &&
          stat_file(environment.host_path(file.path)).value_or(FileStat()).size > 0) {
        files.push_back(&file);
      }
    }
  };
  if (!environment.files_under(join_path(graft, "conda-meta")).empty()) {
    add("etc/conda/env_vars.d", ".json");
    add("conda-meta", condas_state);
    add("etc/conda/activate.d", ".sh");
    add("conda-meta", pixis_note);
  }
  return files;
}

std::vector<ActivationStep> read_activation_steps(const scanner::Environment& environment,
                                                  const std::vector<const TreeFile*>& files, Memo& memo) {
  const bool is_pixis = !files.empty() && files.back()->path == pixis_note;
  std::vector<ActivationStep> steps;
  for (const TreeFile* file : files) {
    const std::string path = environment.host_path(file->path);
    const bool is_users = !is_as_a_package_installed_it(environment, *file, memo);
    if (file->path == pixis_note) {
      append(steps, steps_of_pixi(path));
    } else if (file->path == condas_state) {
      steps.push_back({path, exports_of(read_json_object(path).value("env_vars", Json::object()), false)});
    } else if (path.ends_with(".json")) {
      steps.push_back({path, exports_of(read_json_object(path), is_pixis), is_users});
    } else {
      steps.push_back(is_users ? users_script_step(path) : ActivationStep{path, ". " + shell_word(path), false});
    }
  }
  return steps;
}

}  // namespace cswbuild::contents
