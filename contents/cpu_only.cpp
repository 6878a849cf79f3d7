#include "contents/cpu_only.h"

#include <fmt/core.h>

#include "contents/cpu_only/libraries.h"
#include "contents/exclusions.h"
#include "contents/relocation.h"
#include "elf/elf.h"
#include "pyspec/requirement.h"
#include "support/lookup.h"
#include "support/text/text.h"

namespace cswbuild::contents {
namespace {

constexpr std::uint64_t saving_worth_a_word = 500'000'000;

bool names_one_of(std::string_view line, const std::set<std::string>& packages) {
  const auto requirement = pyspec::Requirement::parse(line);
  return requirement && packages.contains(requirement->name);
}

/// Whether torch asks for it on some systems alone, and no other package at all. torch does without where it finds no
/// GPU; of others, a marker shows only that they do on other systems.
bool is_known_to_be_optional(const std::string& name, const scanner::Environment& environment) {
  bool is_asked_for = false;
  for (const scanner::Distribution& other : environment.distributions) {
    for (const std::string& line : other.metadata.requires_dist) {
      if (!contains(line, "extra") && names_one_of(line, {name})) {
        if (other.name != "torch" || (!contains(line, "platform_system") && !contains(line, "sys_platform"))) {
          return false;
        }
        is_asked_for = true;
      }
    }
  }
  return is_asked_for;
}

/// It brings NVIDIA's assembler.
bool only_compiles_for_gpus(const scanner::Distribution& distribution, const scanner::Environment& environment) {
  const auto is_assembler = [&](const scanner::OwnedFile& owned) {
    return environment.files[owned.index].path.ends_with("/bin/ptxas");
  };
  return std::ranges::any_of(distribution.files, is_assembler) &&
         is_known_to_be_optional(distribution.name, environment);
}

std::string without_requirements(std::string_view metadata, const std::set<std::string>& packages) {
  constexpr std::string_view field = "Requires-Dist:";
  std::string text;
  while (!metadata.empty() && !metadata.starts_with('\n') && !metadata.starts_with('\r')) {
    const std::string_view line = metadata.substr(0, std::min(metadata.find('\n'), metadata.size() - 1) + 1);
    text += line.starts_with(field) && names_one_of(trim(line.substr(field.size())), packages) ? "" : line;
    metadata.remove_prefix(line.size());
  }
  return text.append(metadata);
}

/// So that `pip check` passes, as it does with a `+cpu` wheel.
void remove_requirements(const scanner::Environment& environment, Memo& memo, Slimming& slimming) {
  for (const scanner::Distribution& distribution : environment.distributions) {
    const TreeFile* file = find_file(environment.files, distribution.info_path + "/METADATA");
    const auto is_for_dropped = [&](const std::string& line) {
      return !contains(line, "extra") && names_one_of(line, slimming.dropped);
    };
    if (file != nullptr && !slimming.dropped.contains(distribution.name) &&
        std::ranges::any_of(distribution.metadata.requires_dist, is_for_dropped)) {
      const std::string text =
          without_requirements(memo.text_of(environment.entry(*file), pyspec::metadata_size_limit), slimming.dropped);
      slimming.replaced[file->path] = {distribution.name, "requirement removed",
                                       Entry::bytes(under_prefix(file->path), text)};
    }
  }
}

Entry* shipped_entry(std::vector<Bundle>& bundles, const std::string& path) {
  for (Bundle& bundle : bundles) {
    const auto entry = std::ranges::lower_bound(bundle.entries, path, {}, &Entry::path);
    if (entry != bundle.entries.end() && entry->path == path) {
      return &*entry;
    }
  }
  return nullptr;
}

/// The wheel's own metadata loses the requirements, and its RECORD the hash of that.
void remove_wheels_requirements(Entry& metadata, Entry& record, const std::set<std::string>& packages, Memo& memo) {
  metadata =
      Entry::bytes(metadata.path, without_requirements(memo.text_of(metadata, pyspec::metadata_size_limit), packages));
  std::vector<pyspec::RecordRow> rows =
      pyspec::parse_record(read_all(*record.open(), pyspec::record_size_limit, "RECORD"));
  for (pyspec::RecordRow& row : rows) {
    if (metadata.path.ends_with("/" + row.path)) {
      row = {.path = row.path, .size = metadata.size};
    }
  }
  record = Entry::bytes(record.path, pyspec::format_record(rows));
}

/// A relocated one is as it is installed, where its symbols can be read.
Entries list_binaries(const std::vector<Bundle>& bundles, const scanner::Environment& environment) {
  Entries binaries;
  for (const Bundle& bundle : bundles) {
    for (const Entry& entry : bundle.entries) {
      if (elf::may_be_elf(entry)) {
        const std::string_view path = without_prefix(entry.path);
        const TreeFile* file = environment.relocations.contains(path) ? find_file(environment.files, path) : nullptr;
        binaries.push_back(file != nullptr ? environment.entry(*file, entry.path) : entry);
      }
    }
  }
  return binaries;
}

}  // namespace

std::uint64_t Slimming::saved_bytes() const {
  std::uint64_t saved = dropped_bytes;
  for (const auto& [path, replacement] : replaced) {
    saved += replacement.original.size - std::min(replacement.original.size, replacement.entry.size);
  }
  return saved;
}

Slimming plan_slimming(const scanner::Environment& environment, Memo& memo, unsigned jobs) {
  Slimming slimming;
  for (const scanner::Distribution& distribution : environment.distributions) {
    if (only_compiles_for_gpus(distribution, environment)) {
      slimming.dropped.insert(distribution.name);
      for (const scanner::OwnedFile& owned : distribution.files) {
        slimming.dropped_bytes += environment.files[owned.index].stat.size;
      }
    }
  }
  slim_libraries(environment, memo, jobs, slimming);
  return slimming;
}

void drop_gpu_compilers(Slimming& slimming, scanner::Environment& environment, Memo& memo) {
  if (slimming.dropped.empty()) {
    return;
  }
  remove_requirements(environment, memo, slimming);
  exclude_distributions(environment, {slimming.dropped.begin(), slimming.dropped.end()});
  for (scanner::Distribution& distribution : environment.distributions) {
    std::erase_if(distribution.metadata.requires_dist,
                  [&](const std::string& line) { return names_one_of(line, slimming.dropped); });
  }
}

void amend_records(const Slimming& slimming, scanner::Environment& environment) {
  for (scanner::Distribution& distribution : environment.distributions) {
    for (scanner::OwnedFile& owned : distribution.files) {
      if (const auto* replacement = value_at(slimming.replaced, environment.files[owned.index].path)) {
        owned.row.hash.clear();
        owned.row.size = replacement->how == "stand-in" ? std::nullopt : std::optional(replacement->entry.size);
      }
    }
  }
}

void replace_gpu_code(Slimming& slimming, const scanner::Environment& environment, std::vector<Bundle>& bundles,
                      Memo& memo) {
  std::erase_if(slimming.replaced, [&](const auto& named) {
    const Entry* entry = shipped_entry(bundles, named.second.entry.path);
    return entry == nullptr || (!entry->is_on_disk() && named.second.how != "requirement removed" &&
                                !environment.relocations.contains(named.first));
  });
  const Entries binaries = list_binaries(bundles, environment);
  std::vector<const Entry*> users;
  std::ranges::transform(binaries, std::back_inserter(users), [](const Entry& binary) { return &binary; });
  keep_what_is_needed(users, memo, slimming);
  for (const auto& [path, replacement] : slimming.replaced) {
    Entry& entry = *shipped_entry(bundles, replacement.entry.path);
    Entry* record = shipped_entry(bundles, join_path(parent_of(entry.path), "RECORD"));
    if (!entry.is_on_disk() && record != nullptr) {
      remove_wheels_requirements(entry, *record, slimming.dropped, memo);
    } else if (const auto* relocation = value_at(environment.relocations, path)) {
      entry = with_prefix(replacement.entry, *relocation, fmt::format("/{}", image_prefix), memo).value_or(entry);
    } else {
      entry = replacement.entry;
    }
  }
}

Findings describe_slimming(const Slimming& slimming, bool applied) {
  if (!applied && slimming.saved_bytes() < saving_worth_a_word) {
    return {};
  }
  if (!applied) {
    return {{.code = Code::gpu_code,
             .message = fmt::format("{} of the venv is code that only a GPU can run, and Cerebras workers have none",
                                    human_size(slimming.saved_bytes())),
             .hint = "give `--cpu-only` to leave it out, or install the `+cpu` wheels of torch"}};
  }
  const auto count = [&](std::string_view how) {
    return std::ranges::count_if(slimming.replaced, [&](const auto& named) { return named.second.how == how; });
  };
  const std::vector dropped(slimming.dropped.begin(), slimming.dropped.end());
  return {{.code = Code::gpu_code,
           .message = fmt::format("`--cpu-only` leaves out {}: it has {}, cuts the device code out of {}, and drops {}",
                                  human_size(slimming.saved_bytes()), count_of(count("stand-in"), "stand-in"),
                                  count_of(count("device code cut out"), "file"),
                                  dropped.empty() ? "no package" : quoted_list(dropped)),
           .hint = "`cswbuild inspect --json` lists the files"}};
}

}  // namespace cswbuild::contents
