#include "cli/settings/named_images.h"

#include <fmt/core.h>

#include "cli/settings/request.h"
#include "cli/settings/sources.h"
#include "pipeline/run_record.h"
#include "registry/local/layout_upkeep.h"
#include "support/fs/path.h"
#include "support/held.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

/// What a value leads to from one folder: a job's record, the target of a link, or the images of an untagged layout.
std::string resolved_from(const fs::path& folder, std::string_view value) {
  const auto kind_and_path = split_once(value, ":");
  std::string written(kind_and_path ? kind_and_path->second : value);
  if (written.starts_with("~/")) {
    written.replace(0, 1, home_directory().value_or("~").native());
  }
  const fs::path path = folder / replace_all(written, "{user}", login_name().value_or(""));
  if (const auto record = pipeline::record_of_run(path)) {
    return read_text(*record, MiB);
  }
  std::string text = stat_path(path) ? real_location(path).native() : "";
  for (const registry::Listing& image : registry::Location::kind_named_by(value) == registry::Location::Kind::layout
                                            ? registry::list_layout(path)
                                            : registry::Catalogue()) {
    text += " " + image.digest.text();
  }
  return text;
}

/// A relative path starts from the folder that a job is started in. For a file, that is likeliest its own folder, the
/// one that holds its venv, or the home.
history::NamingSetting naming_setting(const std::string& source, const std::string& value, const fs::path& file) {
  history::NamingSetting setting{source, value};
  for (const fs::path& folder :
       {fs::path("."), file.parent_path(), file.parent_path().parent_path(), home_directory().value_or(".")}) {
    setting.value += "\n" + resolved_from(folder, value);
  }
  return setting;
}

}  // namespace

void remember_settings_files(const Settings& settings) {
  const auto folder = history_folder();
  try {
    for (const fs::path& file : folder ? particular_files(settings) : std::vector<fs::path>()) {
      history::History(held(folder)).note_settings_file(file);
    }
  } catch (const Error&) {
    return;  // A build says so itself, if the history cannot be written.
  }
}

std::vector<history::NamingSetting> settings_that_name_images(const Assignments& flags, const Settings& settings) {
  const history::History history(held(history_folder()));
  std::set<fs::path> files = history.settings_files();
  for (const history::Record& record : history.records()) {
    if (record.was_built_here()) {
      files.insert(fs::path(held(record.info).venv) / "cswbuild.yaml");
    }
  }
  std::vector<history::NamingSetting> named;
  for (const Assignment& assignment : all_assignments(flags, settings, files)) {
    if (assignment.option->name == "base" || assignment.option->name == "image") {
      named.push_back(naming_setting(assignment.source, assignment.values.at(0), assignment.file));
    }
  }
  const cluster::AdminDefaults& admin = settings.site.admin;
  for (const char* key : {"CBCORE_IMAGE", "SINGULARITY_IMAGE"}) {
    if (const auto value = admin.text(key)) {
      named.push_back(naming_setting(fmt::format("`{}`: `{}`", admin.file.native(), key), *value, admin.file));
    }
  }
  return named;
}

}  // namespace cswbuild::cli
