#include "pipeline/rehearsal/memory.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cluster/job/adapter.h"
#include "cluster/job/mounts.h"
#include "scanner/modules.h"
#include "support/text/text.h"

namespace cswbuild::pipeline {
namespace {

constexpr std::string_view rehearsal_records = "rehearsals-v1";

/// The first letter of an input's name says what kind it is.
enum class Input : char { read = 'r', sought = 's', variable = 'v' };

std::string fingerprint_at(const std::string& path) {
  const auto stat = stat_path(path);
  if (!stat) {
    return "";
  }
  return (stat->kind == FileKind::regular ? Fingerprint::of_file(path, *stat) : Fingerprint().with(stat->mtime_ns))
      .hex();
}

std::string state_of(const std::string& input) {
  const std::string subject = input.substr(1);
  switch (static_cast<Input>(input.front())) {
    case Input::read:
      return cluster::behind_links(subject) + fingerprint_at(subject);
    case Input::sought:
      return cluster::behind_links(subject);
    case Input::variable:
      break;
  }
  return Fingerprint::of(environment_variable(subject).value_or("")).hex();
}

void note_input(Input kind, const std::string& subject, RehearsalRecord& record) {
  const std::string input = static_cast<char>(kind) + subject;
  record.inputs.emplace(input, state_of(input));
}

Fingerprint with_entries(Fingerprint key, const Entries& entries) {
  for (const Entry& entry : entries) {
    key = key.with(entry.path).with(entry.fingerprint).with(entry.mode);
  }
  return key;
}

Fingerprint with_request(Fingerprint key, const Rehearsal& rehearsal) {
  const RehearsalRequest& wanted = rehearsal.request;
  key = key.with(serialise(rehearsal.script)).with(serialise(wanted.mounts)).with(serialise(wanted.python_paths));
  key = key.with(serialise(rehearsal.isolation));
  if (!wanted.workers_home.empty() && cluster::is_mounted(wanted.workers_home, wanted.mounts)) {
    key = key.with(wanted.workers_home);  // Any other home is as empty as the one that is assumed.
  }
  if (const auto& job = wanted.job) {
    key = key.with(job->key)
              .with(job->structure)
              .with(job->folder)

              .with(serialise(job->mounts));
  }
  for (const char* variable : {"HOME", "LD_LIBRARY_PATH", "LD_PRELOAD", "PATH", "PYTHONPATH"}) {
    key = key.with(cluster::without_adapter(environment_variable(variable).value_or("")));
  }
  for (const std::string& folder : rehearsal.script.python_paths) {
    key = key.with(fmt::format("{}", scanner::modules_in(folder)));
  }
  return key;
}

}  // namespace

std::string name_in_cache(const Rehearsal& rehearsal, const BuildRequest& request,
                          const std::set<std::string>& inherited, const Drafted& drafted) {
  const imagebuild::Draft& draft = drafted.draft;
  Fingerprint key = with_request(program_salt(), rehearsal)
                        .with(fmt::format("{} {} {} {} {}", rehearsal.request.add_needed, request.cpu_only, inherited,
                                          request.makes_only_a_snapshot(), draft.base.is_unknown))
                        .with(serialise(imagebuild::variables_of(draft)));
  const auto sif = request.sif_base();
  key = key.with(sif ? fingerprint_at(*sif) : (draft.base.image ? draft.base.image->raw_manifest.digest().text() : ""));
  for (const base::HostLayer& layer : draft.host_layers) {
    key = with_entries(key, layer.entries);
  }
  for (const contents::Bundle& bundle : draft.bundles) {
    key = with_entries(key, bundle.entries);
  }
  return key.hex();
}

void note_read(const std::string& path, RehearsalRecord& record) { note_input(Input::read, path, record); }

void note_sought(const std::string& path, RehearsalRecord& record) { note_input(Input::sought, path, record); }

void note_variable(const std::string& name, RehearsalRecord& record) {
  // Each Slurm job has others, and no worker has any.
  if (!name.starts_with("SLURM_") && !name.starts_with("CSWBUILD_")) {
    note_input(Input::variable, name, record);
  }
}

std::optional<RehearsalRecord> recall(const Rehearsal& rehearsal, Cache& cache) {
  const auto stored = cache.get(rehearsal_records, rehearsal.name_in_cache);
  if (!stored) {
    return std::nullopt;
  }
  auto record = deserialise<RehearsalRecord>(*stored);
  const auto& job = rehearsal.request.job;
  const bool has_other_batch = job && !job->values.empty() && record.observation.values != worker::Values::unknown &&
                               job->values != record.observation.reference.values;
  const auto is_unchanged = [](const auto& input) { return state_of(input.first) == input.second; };
  return !has_other_batch && std::ranges::all_of(record.inputs, is_unchanged) ? std::optional(std::move(record))
                                                                              : std::nullopt;
}

void remember(const Rehearsal& rehearsal, Cache& cache) {
  if (!rehearsal.is_remembered) {
    cache.put(rehearsal_records, rehearsal.name_in_cache, serialise(rehearsal.record));
  }
}

}  // namespace cswbuild::pipeline
