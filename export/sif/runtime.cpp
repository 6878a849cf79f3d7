#include "export/sif/runtime.h"

#include <fmt/core.h>

#include "contents/scaffolding.h"
#include "support/fs/path.h"
#include "support/text/json.h"
#include "support/text/text.h"

namespace cswbuild::exports {
namespace {

Entry runtime_script(std::string_view name, std::string_view body) {
  return Entry::bytes(fmt::format(".singularity.d/{}", name), fmt::format("#!/bin/sh\n{}", body), 0755);
}

/// Singularity before 3.6 starts these; later runtimes have their own.
Entry action_script(std::string_view name, std::string_view command) {
  return runtime_script(fmt::format("actions/{}", name),
                        fmt::format("for file in /.singularity.d/env/*.sh; do . \"$file\"; done\nexec {}\n", command));
}

/// Apptainer's built-in shell would keep the backslash of the usual escape.
std::string script_word(std::string_view text) { return fmt::format("'{}'", replace_all(text, "'", R"('"'"')")); }

std::string script_words(const std::vector<std::string>& words) {
  std::string text;
  for (const std::string& word : words) {
    text += " " + script_word(word);
  }
  return text;
}

bool is_shell_variable(std::string_view name) {
  return !name.empty() && !contains("0123456789", name.substr(0, 1)) &&
         to_lower(name).find_first_not_of("0123456789_abcdefghijklmnopqrstuvwxyz") == std::string::npos;
}

/// As in any SIF that was made of an OCI image, the host's variables win, but for `PATH`.
std::string variables_script(const std::vector<std::string>& environment) {
  std::string script = fmt::format("export PATH={}\n", contents::default_path);
  for (const std::string& variable : environment) {
    if (const auto parts = split_once(variable, "="); parts && is_shell_variable(parts->first)) {
      const std::string guard = parts->first == "PATH" ? "" : fmt::format("[ -n \"${{{}:-}}\" ] || ", parts->first);
      script += fmt::format("{}export {}={}\n", guard, parts->first, script_word(parts->second));
    }
  }
  return script;
}

/// It must beat a SIF base's value, which is set by now. The runtime applies the job's `--env` later.
std::string added_variable_script(std::string_view name, std::string_view value) {
  return fmt::format("export {}={}\n", name, script_word(value));
}

std::string run_script(const registry::ImageConfig& config) {
  const Json listed = Json::parse(config.other_fields).value("/config/Entrypoint"_json_pointer, Json());
  std::vector<std::string> entrypoint;
  for (const Json& word : listed) {
    if (word.is_string()) {
      entrypoint.push_back(word.get<std::string>());
    }
  }
  const std::string command = config.command.empty() && entrypoint.empty() ? " /bin/sh" : script_words(config.command);
  return fmt::format("[ $# -gt 0 ] || set --{}\nexec{} \"$@\"\n", command, script_words(entrypoint));
}

}  // namespace

Entries precedence_entries(const contents::BasePython& python, pyspec::MinorVersion version,
                           const std::vector<contents::Addition>& additions) {
  std::string added;
  for (const contents::Addition& addition : additions) {
    added +=
        addition.kind == contents::Addition::Kind::variable ? added_variable_script(addition.name, addition.value) : "";
  }
  // The runtime gives the host's value back to a variable that is unset, but not to one that is empty.
  const std::string variables =
      fmt::format("export PATH=\"/{}/bin${{PATH:+:$PATH}}\"\nexport PYTHONHOME=\nexport PYTHONNOUSERSITE=1\n",
                  contents::image_prefix);
  // Jobs find their own code through `PYTHONPATH`, so its folders go last and not away.
  const std::string reorder = fmt::format(
      "import os, sys; sys.path.sort(key={{os.path.abspath(folder) for folder in "
      "os.environ.get('PYTHONPATH', '').split(':') if not folder.startswith('/{}/')}}.__contains__)\n",
      contents::image_prefix);
  Entries entries =
      contents::startup_entries(join_path("/", python.site_folder).substr(1), "00-cswbuild-sif.pth", reorder, version);
  entries.push_back(runtime_script("env/98-cswbuild.sh", added + variables));
  return entries;
}

Entries runtime_entries(const base::Base& base, const std::vector<std::string>& variables) {
  const registry::ImageConfig config = base.image ? base.image->config : registry::ImageConfig{.command = {"python"}};
  Entries entries{
      action_script("exec", R"("$@")"),
      action_script("run", R"(/.singularity.d/runscript "$@")"),
      action_script("shell", R"(/bin/sh "$@")"),
      runtime_script("env/10-docker2singularity.sh", variables_script(variables)),
      runtime_script("env/99-base.sh",
                     "export LD_LIBRARY_PATH=\"${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}/.singularity.d/libs\"\n"),
      runtime_script("runscript", run_script(config)),
      Entry::bytes(".singularity.d/labels.json", to_text(Json(config.labels)) + "\n"),
      Entry::directory(".singularity.d/libs")};
  if (!base.image) {
    for (const char* mount_point : {"dev", "home", "proc", "root", "sys", "var/tmp"}) {
      entries.push_back(Entry::directory(mount_point));
    }
  }
  return entries;
}

}  // namespace cswbuild::exports
