#include "pipeline/submission.h"

#include <fmt/core.h>

#include <algorithm>

#include "additions/code.h"
#include "contents/editable/checkout_state.h"
#include "contents/prefix.h"
#include "history/processes.h"
#include "pipeline/file_dates.h"
#include "support/fs/path.h"
#include "support/fs/temporary.h"
#include "support/held.h"
#include "support/threads/latency.h"
#include "support/threads/parallel.h"

namespace cswbuild::pipeline {
namespace {

/// A file server dates files by its own clock. If that is ahead of ours, an edit that was made just before the job
/// would seem to be later. A new file in one of cswbuild's own folders shows by how much.
std::int64_t lead_of_file_servers(const BuildRequest& request) {
  std::int64_t lead_ns = 0;
  for (const fs::path& folder :
       {request.venv.history_folder.value_or(fs::path()), request.venv.cache_folder.value_or(fs::path()),
        request.exports_snapshot() ? held(request.exported).location.path : fs::path()}) {
    try {
      const std::int64_t dated_ns = is_folder(folder) ? AtomicFile(folder).file().stat().mtime_ns : 0;
      lead_ns = std::max(lead_ns, dated_ns - now_ns());
    } catch (const Error&) {
      continue;  // Whatever needs that folder will say what is wrong with it.
    }
  }
  return lead_ns;
}

bool has_name_of_log(std::string_view path) {
  return path.ends_with(".log") || path.ends_with(".out") || path.ends_with(".err");
}

bool is_owned(const scanner::Environment& scan, const TreeFile& file) {
  return std::ranges::any_of(scan.distributions, [&](const scanner::Distribution& distribution) {
    return std::ranges::count(distribution.files, scan.index_of(file), &scanner::OwnedFile::index) > 0;
  });
}

Error file_changed_since_submission(const std::string& path) {
  return changed_since_submission(fmt::format("`{}`", path));
}

}  // namespace

Submission::Submission(std::int64_t started_ns, Counted counted, const std::string& model_dir,
                       const BuildRequest& request)
    : started_ns_(started_ns > 0 ? started_ns + lead_of_file_servers(request) : 0),
      counted_(counted),
      model_dir_(model_dir.empty() ? fs::path() : real_location(model_dir)),
      jobs_(request.venv.jobs) {}

SharedEnvironment Submission::scan(const BuildRequest& request, Session& session) {
  if (!scan_) {
    SharedEnvironment scan = without_jobs_output(scan_venv(request.venv, session.workspace, session.observer));
    take_own_code(*scan, request, session.workspace.memo);
    require_venv_as_submitted(*scan);
    scan_ = std::move(scan);
  }
  return scan_;
}

contents::SourceListing Submission::list_source(const contents::Placement& placement, Memo& memo, unsigned jobs,
                                                Findings& findings) {
  auto known = sources_.find(placement.image_folder);
  if (known == sources_.end()) {
    TakenSource source;
    source.listing = contents::list_source(placement, memo, jobs, source.findings);
    leave_out_jobs_output(source.listing.entries, placement.source.roots);
    require_source_as_submitted(source.listing.entries, placement);
    keep_in_memory(source.listing.entries, placement.host_folder);
    ask_git_about(placement, source.listing.entries);
    known = sources_.emplace(placement.image_folder, std::move(source)).first;
  }
  append(findings, known->second.findings);
  return known->second.listing;
}

void Submission::ask_git_about(const contents::Placement& placement, const Entries& entries) {
  const std::string name(name_of(placement.image_folder));
  if (placement.image_folder != contents::under_prefix(contents::editable_folder(name))) {
    return;  // It is code that `--include` names.
  }
  const auto ask = [name, project = placement.source.project, folder = placement.host_folder, entries] {
    const contents::CheckoutState state = contents::read_checkout_state(folder, entries);
    return history::EditableState{name, project, state.commit, state.has_changes};
  };
  editables_.emplace_back(std::async(std::launch::async | std::launch::deferred, ask));
}

std::vector<history::EditableState> Submission::editables() const {
  std::vector<history::EditableState> states;
  std::ranges::transform(editables_, std::back_inserter(states), [](const auto& answer) { return answer.get(); });
  return states;
}

bool Submission::is_in_model_folder(const std::string& path) const {
  return !model_dir_.empty() && relative_to(path, model_dir_);
}

/// A model folder such as `.`, or one that holds any of `roots`, has more in it than the job's output.
bool Submission::is_model_folder_only_output(const std::vector<std::string>& roots) const {
  std::error_code gone;
  return !model_dir_.empty() && fs::current_path(gone) != model_dir_ && !stat_path(model_dir_ + "/__init__.py") &&
         std::ranges::none_of(roots, std::bind_front(&Submission::is_in_model_folder, this));
}

/// A log may have any name, as after `| tee`, but it stays open.
bool Submission::is_jobs_output(const std::string& path, const FileStat& stat) {
  if (is_code_file(path) || !was_written_since(stat, started_ns_)) {
    return false;
  }
  if (!files_being_written_) {
    files_being_written_ = history::list_files_being_written();
  }
  return has_name_of_log(path) || is_in_model_folder(path) || files_being_written_->contains(path);
}

bool Submission::counts(const std::string& path) const {
  return is_code_file(path) || (counted_ == Counted::all_files && !has_name_of_log(path) && !is_in_model_folder(path));
}

/// Some projects are their own venv, and their jobs then write in it.
SharedEnvironment Submission::without_jobs_output(SharedEnvironment scan) {
  const bool is_only_output = is_model_folder_only_output({scan->root / scan->site_folders.front()});
  std::vector<std::size_t> unowned = scan->unowned;
  const std::size_t dropped = std::erase_if(unowned, [&](std::size_t index) {
    const std::string path = scan->host_path(scan->files[index].path);
    return is_jobs_output(path, scan->files[index].stat) || (is_only_output && is_in_model_folder(path));
  });
  if (dropped == 0) {
    return scan;
  }
  scanner::Environment rest = *scan;
  rest.unowned = std::move(unowned);
  return std::make_shared<const scanner::Environment>(std::move(rest));
}

/// What was removed shows only in the date of its folder. Something new there, such as a log, explains that date too.
void Submission::require_nothing_removed(const fs::path& folder) const {
  const auto is_new = [&](const std::string& name) {
    return stat_path(folder / name).value_or(FileStat()).ctime_ns > started_ns_;
  };
  if (counted_ == Counted::all_files && was_written_since(stat_path(folder).value_or(FileStat()), started_ns_) &&
      !is_in_model_folder(folder) && std::ranges::none_of(names_in_if_readable(folder), is_new)) {
    throw changed_since_submission(fmt::format("the folder `{}`", folder.native()));
  }
}

/// A data file that no package owns may be a cache that an import has just written.
void Submission::require_venv_as_submitted(const scanner::Environment& scan) const {
  for (const TreeFile& file : scan.files) {
    if (!was_written_since(file.stat, started_ns_) || scanner::is_cached_bytecode(file.path)) {
      continue;
    }
    const bool is_users_module = is_code_file(file.path) && std::ranges::count(scan.unowned, scan.index_of(file)) > 0;
    if (const std::string path = scan.host_path(file.path); is_users_module || (counts(path) && is_owned(scan, file))) {
      throw file_changed_since_submission(path);
    }
  }
  for (const std::string& site : scan.site_folders) {
    require_nothing_removed(scan.root / site);
  }
}

void Submission::require_source_as_submitted(const Entries& entries, const contents::Placement& placement) const {
  std::set<std::string> folders;
  for (const Entry& entry : entries) {
    const std::string path = entry.host_path();
    // `mv` and `cp -p` leave a file its old mtime.
    if (started_ns_ > 0 && entry.host_stat().ctime_ns > started_ns_ && counts(path)) {
      throw file_changed_since_submission(path);
    }
    std::string_view folder = parent_of(path);
    while (!folder.empty() && placement.in_roots(folder) && folders.emplace(folder).second) {
      folder = parent_of(folder);
    }
  }
  const std::vector<std::string> all(folders.begin(), folders.end());
  parallel_for(all.size(), threads_for_files_in(placement.host_folder, jobs_),
               [&](std::size_t i) { require_nothing_removed(all[i]); });
}

void Submission::take_own_code(const scanner::Environment& scan, const BuildRequest& request, Memo& memo) {
  contents::Placements placements = contents::place_editables(scan, memo);
  std::erase_if(placements, [&](const auto& named) { return std::ranges::count(request.excluded, named.first) > 0; });
  placements.merge(additions::place_code(request.additions.code));
  for (const auto& [name, placement] : placements) {
    Findings reported_by_the_draft;
    list_source(placement, memo, jobs_, reported_by_the_draft);
  }
}

void Submission::leave_out_jobs_output(Entries& entries, const std::vector<std::string>& roots) {
  const bool is_only_output = is_model_folder_only_output(roots);
  std::erase_if(entries, [&](const Entry& entry) {
    return is_jobs_output(entry.host_path(), entry.host_stat()) ||
           (is_only_output && is_in_model_folder(entry.host_path()));
  });
}

/// The smallest files come first, for as long as there is room.
void Submission::keep_in_memory(Entries& entries, const std::string& folder) {
  std::vector<Entry*> kept;
  for (Entry& entry : entries) {
    if (entry.is_on_disk()) {
      kept.push_back(&entry);
    }
  }
  std::ranges::stable_sort(kept, {}, &Entry::size);
  std::size_t count = 0;
  for (; count < kept.size() && kept[count]->size <= room_in_memory_; ++count) {
    room_in_memory_ -= kept[count]->size;
  }
  parallel_for(count, threads_for_files_in(folder, jobs_), [&](std::size_t i) {
    try {
      kept[i]->keep_in_memory();
    } catch (const Error& error) {
      if (error.code() != Code::file_changed || counts(kept[i]->host_path())) {
        throw;
      }
      kept[i]->path.clear();  // The job is writing it.
    }
  });
  std::erase_if(entries, [](const Entry& entry) { return entry.path.empty(); });
}

}  // namespace cswbuild::pipeline
