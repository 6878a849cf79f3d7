#include "pipeline/restore/job_settings.h"

#include <fmt/core.h>

#include "contents/entries.h"
#include "support/process.h"
#include "support/text/json.h"
#include "support/text/text.h"

namespace cswbuild::pipeline {
namespace {

using AdditionKind = contents::Addition::Kind;
using imagebuild::InventoryAddition;

/// Where the venv has a file that was added at `place`. One from a home folder is known by its path from there.
std::optional<std::string> kept_copy(const std::string& place, const Entries& sorted) {
  std::vector<std::string> paths{std::string(contents::without_prefix(trim(place, "/"))), "added/files" + place};
  for (std::size_t at = place.find('/', 1); at != std::string::npos; at = place.find('/', at + 1)) {
    paths.push_back("added/home" + place.substr(at));
  }
  const auto found = std::ranges::find_if(paths, [&](const std::string& path) {
    return !path.empty() && contents::has_path(sorted, contents::under_prefix(path));
  });
  return found != paths.end() ? std::optional(*found) : std::nullopt;
}

/// The name and the value of the setting that adds it again. Nothing if none can.
std::optional<std::pair<std::string, std::string>> setting_for(const InventoryAddition& added, const Entries& sorted,
                                                               const fs::path& root) {
  const auto only_if = [](bool holds, const char* name, const std::string& value) {
    return holds ? std::optional(std::pair<std::string, std::string>(name, value)) : std::nullopt;
  };
  const std::string copy = kept_copy(added.value, sorted).value_or("");
  switch (added.kind) {
    case AdditionKind::program:
      return only_if(find_program(added.name).has_value(), "add-program", added.name);
    case AdditionKind::library:
      return only_if(!added.value.empty() && stat_path(added.value), "add-library", added.value);
    case AdditionKind::file:
      return only_if(!copy.empty(), "add-file", fmt::format("{}/{}:{}", root.native(), copy, added.value));
    case AdditionKind::code:
      return only_if(!copy.empty(), "include", root / copy);
    case AdditionKind::variable:
      break;
  }
  return only_if(true, "env", fmt::format("{}={}", added.name, added.value));
}

}  // namespace

JobSettings settings_for_jobs(const std::optional<imagebuild::Inventory>& inventory, const Entries& sorted,
                              const fs::path& root, bool has_new_pip) {
  JobSettings settings;
  std::map<std::string, std::vector<std::string>> lists;
  if (has_new_pip) {
    lists["exclude"] = {"pip"};
  }
  for (const InventoryAddition& added : inventory ? inventory->additions : std::vector<InventoryAddition>()) {
    const auto setting = setting_for(added, sorted, root);
    if (!setting) {
      settings.left_out.push_back(added);
    } else {
      lists[setting->first].push_back(setting->second);
    }
    if (setting && (added.kind == AdditionKind::program || added.kind == AdditionKind::library)) {
      settings.from_this_machine.push_back(added);
    }
  }
  settings.text = "# With these settings, a job gives its workers the files that this venv was restored from.\n";
  settings.text += inventory && inventory->cpu_only ? "" : "cpu-only: false\n";
  for (const auto& [name, values] : lists) {
    settings.text += name + ":\n";
    for (const std::string& value : values) {
      settings.text += fmt::format("  - {}\n", to_text(value));  // A JSON string is YAML too.
    }
  }
  return settings;
}

std::string conda_state(const std::optional<imagebuild::Inventory>& inventory, const fs::path& root) {
  const std::string prefix = join_path("/", contents::image_prefix);
  Json variables = Json::object();
  for (const InventoryAddition& added : inventory ? inventory->additions : std::vector<InventoryAddition>()) {
    // A search path has the folders of the image's base too, which are not this machine's.
    if (added.kind == AdditionKind::variable && relative_to(added.value, prefix) && !contains(added.value, ":")) {
      variables[added.name] = root.native() + added.value.substr(prefix.size());
    }
  }
  return to_text({{"env_vars", variables}}) + "\n";
}

}  // namespace cswbuild::pipeline
