#include "pipeline/restore/restore.h"

#include <fmt/core.h>

#include "contents/entries.h"
#include "contents/restored.h"
#include "export/venv/conda_records.h"
#include "export/venv/skeleton.h"
#include "pipeline/existing_image.h"
#include "pipeline/image_summary.h"
#include "pipeline/restore/job_settings.h"
#include "pipeline/restore/losses.h"
#include "support/held.h"
#include "support/text/text.h"

namespace cswbuild::pipeline {
namespace {

using contents::under_prefix;

/// The image is fetched only once a Python has been found for it.
class Restorer {
 public:
  Restorer(const RestoreRequest& request, Observer& observer)
      : request_(request), observer_(observer), workspace_{cache_, memo_, observer.progress, request.jobs} {}

  Restored run() {
    exports::VenvFolder::check(request_.folder);
    observer_.begin("reading the source");
    summary_ = read_summary(request_.source);
    exports::ShippedFiles shipped = summary_.image ? exports::described_by(inventory_of_image()) : read_snapshot();
    const auto python =
        shipped.has_own_python ? std::nullopt : std::optional(exports::find_python(shipped.python, request_.python));

    exports::VenvFolder folder(request_.folder);
    if (const auto& image = summary_.image) {
      observer_.begin("fetching the packages");
      const imagebuild::Inventory& inventory = held(summary_.inventory);
      shipped =
          exports::files_of_image(*image, inventory, exports::venv_layers(inventory), folder.scratch(), workspace_);
    }
    observer_.begin("making the venv");
    const pyspec::MinorVersion version = shipped.python;
    const std::set<std::string> edited = shipped.edited;
    venv_ = exports::contents_at(request_.folder, std::move(shipped), workspace_);
    if (venv_.entries.empty()) {
      throw Error(Failure::usage,
                  fmt::format("`{}` has no venv at `/{}`", request_.source.location.text(), contents::image_prefix),
                  "if its base has a link there, unpack the image with another tool");
    }
    if (python) {
      add_skeleton(exports::Skeleton(*python, folder, venv_.site_folder), version);
    } else {
      add_condas_files(edited);
    }
    add_settings();
    Restored restored = describe(version, !python);
    observer_.begin("writing the venv");
    folder.write(std::move(venv_.entries), workspace_);
    observer_.learn({std::move(findings_)});
    return restored;
  }

 private:
  [[nodiscard]] imagebuild::Inventory inventory_of_image() const {
    return require_inventory(summary_, request_.source, "restore the image as cswbuild made it");
  }

  [[nodiscard]] exports::ShippedFiles read_snapshot() const {
    const registry::Location& snapshot = request_.source.location;
    require_whole_snapshot(snapshot, exports::DamageCheck::every_file, request_.jobs);
    return exports::files_of_snapshot(snapshot.path, request_.jobs);
  }

  /// The entries take the place of those that have their paths.
  void add(Entries entries) {
    append(entries, std::move(venv_.entries));
    contents::sort_without_repeats(entries);
    venv_.entries = std::move(entries);
  }

  void add_skeleton(const exports::Skeleton& skeleton, pyspec::MinorVersion version) {
    Entries entries = skeleton.entries();
    // An old venv may have had a real `lib64`, where a new one has a link.
    std::erase_if(entries, [&](const Entry& entry) {
      return entry.kind == FileKind::symlink && !contents::entries_starting(venv_.entries, entry.path + "/").empty();
    });
    add(std::move(entries));
    if (contents::has_path(venv_.entries, under_prefix(venv_.site_folder + "/pip"))) {
      return;
    }
    if (auto pip = skeleton.files_of_pip(version)) {
      add(exports::contents_at(request_.folder, *std::move(pip), workspace_).entries);
      has_new_pip_ = true;
    } else {
      findings_.push_back(describe_lack_of_pip(request_.folder));
    }
  }

  void add_condas_files(const std::set<std::string>& edited) {
    if (!exports::complete_conda_records(venv_, edited, workspace_)) {
      findings_.push_back(describe_unknown_owners());
    }
    add({Entry::bytes(under_prefix("conda-meta/history"), ""),
         Entry::bytes(under_prefix("conda-meta/state"), conda_state(summary_.inventory, request_.folder))});
  }

  void add_settings() {
    const JobSettings settings = settings_for_jobs(summary_.inventory, venv_.entries, request_.folder, has_new_pip_);
    append(findings_, describe_losses(summary_.inventory, settings, request_.folder));
    add({Entry::bytes(under_prefix("cswbuild.yaml"), settings.text), contents::restored_marker(venv_.entries)});
  }

  [[nodiscard]] Restored describe(pyspec::MinorVersion version, bool is_conda) const {
    Restored restored{.python = version.text(), .is_conda = is_conda};
    for (const Entry& entry : venv_.entries) {
      if (entry.kind != FileKind::directory && !scanner::is_cached_bytecode(entry.path)) {
        ++restored.files;
        restored.size += entry.size;
      }
      const auto source = relative_to(entry.path, under_prefix("src"));
      const std::string folder =
          source ? (request_.folder / "src" / source->substr(0, source->find('/'))).native() : "";
      if (source && (restored.editables.empty() || restored.editables.back() != folder)) {
        restored.editables.push_back(folder);
      }
    }
    return restored;
  }

  const RestoreRequest& request_;
  Observer& observer_;
  Cache cache_{std::nullopt};
  Memo memo_;
  Workspace workspace_;
  ImageSummary summary_;
  exports::VenvContents venv_;
  bool has_new_pip_ = false;
  Findings findings_;
};

}  // namespace

Restored restore(const RestoreRequest& request, Observer& observer) { return Restorer(request, observer).run(); }

}  // namespace cswbuild::pipeline
