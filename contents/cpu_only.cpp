#include "contents/cpu_only.h"

#include <fmt/core.h>

#include <array>

#include "contents/cpu_only/libraries.h"
#include "contents/entries.h"
#include "contents/exclusions.h"
#include "contents/record.h"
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
void remove_requirements(const std::vector<Bundle>& bundles, Memo& memo, Slimming& slimming) {
  for (const auto& [path, package] : slimming.dropped.required_in) {
    if (const Entry* metadata = find_bundled(bundles, under_prefix(path))) {
      const std::string text =
          without_requirements(memo.text_of(*metadata, pyspec::metadata_size_limit), slimming.dropped.names);
      slimming.replaced[path] = {package, Slimming::Change::requirement_removed, Entry::bytes(metadata->path, text),
                                 *metadata};
    }
  }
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
  std::uint64_t saved = dropped.bytes;
  for (const auto& [path, replacement] : replaced) {
    saved += replacement.original.size - std::min(replacement.original.size, replacement.entry.size);
  }
  return saved;
}

std::string_view name_of_change(Slimming::Change change) {
  constexpr std::array<std::string_view, 3> names{"stand-in", "device code cut out", "requirement removed"};
  return names.at(static_cast<std::size_t>(change));
}

GpuCompilers find_gpu_compilers(const scanner::Environment& environment) {
  GpuCompilers compilers;
  for (const scanner::Distribution& distribution : environment.distributions) {
    if (only_compiles_for_gpus(distribution, environment)) {
      compilers.names.insert(distribution.name);
      for (const scanner::OwnedFile& owned : distribution.files) {
        compilers.bytes += environment.files[owned.index].stat.size;
      }
    }
  }
  const auto is_for_compiler = [&](const std::string& line) {
    return !compilers.names.empty() && !contains(line, "extra") && names_one_of(line, compilers.names);
  };
  for (const scanner::Distribution& other : environment.distributions) {
    if (!compilers.names.contains(other.name) && std::ranges::any_of(other.metadata.requires_dist, is_for_compiler)) {
      compilers.required_in[other.info_path + "/METADATA"] = other.name;
    }
  }
  return compilers;
}

scanner::Environment without_gpu_compilers(scanner::Environment environment, const GpuCompilers& compilers) {
  environment = without_distributions(std::move(environment), {compilers.names.begin(), compilers.names.end()});
  for (scanner::Distribution& distribution : environment.distributions) {
    std::erase_if(distribution.metadata.requires_dist,
                  [&](const std::string& line) { return names_one_of(line, compilers.names); });
  }
  return environment;
}

Slimming plan_slimming(const scanner::Environment& environment, GpuCompilers compilers,
                       const std::vector<Bundle>& bundles, Memo& memo, unsigned jobs) {
  Slimming slimming{std::move(compilers)};
  slim_libraries(environment, memo, jobs, slimming);
  // What ships at a library's path may be a wheel's file, which has not been examined.
  std::erase_if(slimming.replaced, [&](const auto& named) {
    const Entry* entry = find_bundled(bundles, named.second.entry.path);
    return entry == nullptr || (!entry->is_on_disk() && !environment.relocations.contains(named.first));
  });
  if (!slimming.replaced.empty()) {
    keep_what_is_needed(list_binaries(bundles, environment), memo, slimming);
  }
  remove_requirements(bundles, memo, slimming);
  return slimming;
}

std::vector<Bundle> slimmed(std::vector<Bundle> bundles, const Slimming& slimming,
                            const scanner::Environment& environment, Memo& memo) {
  RowChanges rows;
  for (const auto& [path, replacement] : slimming.replaced) {
    const auto* relocation =
        replacement.change == Slimming::Change::requirement_removed ? nullptr : value_at(environment.relocations, path);
    const auto entry = relocation != nullptr
                           ? with_prefix(replacement.entry, *relocation, fmt::format("/{}", image_prefix), memo)
                           : replacement.entry;
    for (Bundle& bundle : bundles) {
      const auto shipped = std::ranges::lower_bound(bundle.entries, replacement.entry.path, {}, &Entry::path);
      if (entry && shipped != bundle.entries.end() && shipped->path == replacement.entry.path) {
        *shipped = *entry;
      }
    }
    // A stand-in's size is known only once it is made.
    const bool has_size = replacement.change != Slimming::Change::stand_in;
    rows[path] = pyspec::RecordRow{.size = has_size ? std::optional(replacement.entry.size) : std::nullopt};
  }
  amend_records(bundles, rows);
  return bundles;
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
  const auto count = [&](Slimming::Change change) {
    return std::ranges::count_if(slimming.replaced, [&](const auto& named) { return named.second.change == change; });
  };
  const std::vector dropped(slimming.dropped.names.begin(), slimming.dropped.names.end());
  return {
      {.code = Code::gpu_code,
       .message = fmt::format(
           "`--cpu-only` leaves out {}: it replaces {} with stand-ins, cuts the device code out of {}, and drops {}",
           human_size(slimming.saved_bytes()), count_of(count(Slimming::Change::stand_in), "file"),
           count_of(count(Slimming::Change::device_code_cut_out), "file"),
           dropped.empty() ? "no package" : quoted_list(dropped)),
       .hint = "`cswbuild inspect --json` lists the files"}};
}

}  // namespace cswbuild::contents
