#include "history/run_json.h"

namespace cswbuild::history {
namespace {

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

bool has_value_for(const Json& fields, const char* name) { return fields.contains(name) && !fields.at(name).is_null(); }

std::string text_in(const Json& fields, const char* name) {
  return has_value_for(fields, name) ? fields.at(name).get<std::string>() : "";
}

}  // namespace

Json run_fields(const std::optional<Run>& run) {
  Json fields{{"command", nullptr}, {"directory", nullptr}, {"params", nullptr}, {"editables", nullptr}};
  if (!run) {
    return fields;
  }
  fields["command"] = run->command.empty() ? Json() : Json(run->command);
  fields["directory"] = text_or_null(run->directory);
  if (const auto& params = run->params) {
    fields["params"] = {{"path", params->path}, {"sha256", text_or_null(params->sha256)}};
  }
  if (const auto& editables = run->editables) {
    fields["editables"] = Json::array();
    for (const EditableState& editable : *editables) {
      fields["editables"].push_back({{"name", editable.name},
                                     {"path", editable.path},
                                     {"commit", text_or_null(editable.commit)},
                                     {"dirty", editable.dirty ? Json(*editable.dirty) : Json()}});
    }
  }
  return fields;
}

std::optional<Run> run_in(const Json& fields) {
  if (!has_value_for(fields, "command") && !has_value_for(fields, "directory")) {
    return std::nullopt;
  }
  Run run{.directory = text_in(fields, "directory")};
  if (has_value_for(fields, "command")) {
    fields.at("command").get_to(run.command);
  }
  if (has_value_for(fields, "params")) {
    run.params = {text_in(fields.at("params"), "path"), text_in(fields.at("params"), "sha256")};
  }
  if (has_value_for(fields, "editables")) {
    std::vector<EditableState>& editables = run.editables.emplace();
    for (const Json& each : fields.at("editables")) {
      editables.push_back({text_in(each, "name"), text_in(each, "path"), text_in(each, "commit"),
                           has_value_for(each, "dirty") ? std::optional(each.at("dirty").get<bool>()) : std::nullopt});
    }
  }
  return run;
}

}  // namespace cswbuild::history
