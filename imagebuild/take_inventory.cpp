#include "imagebuild/take_inventory.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "base/base.h"
#include "contents/entries.h"
#include "contents/prefix.h"
#include "pyspec/name.h"
#include "pyspec/requirement.h"
#include "support/fs/path.h"
#include "support/held.h"
#include "support/http/url.h"
#include "support/lookup.h"
#include "support/sha256.h"
#include "support/text/encoding.h"
#include "support/text/text.h"
#include "support/threads/parallel.h"

namespace cswbuild::imagebuild {
namespace {

/// Beyond this many, an editable's files or the unowned ones would swell the inventory.
constexpr std::size_t most_listed_files = 5000;
constexpr std::size_t listed_hash_digits = 12;

/// Files that ship, by the names that people know them by.
using NamedFiles = std::map<std::string, const Entry*>;

/// "Apache Software License, BSD License". `OSI Approved` alone is a heading, and no licence.
std::string classified_licenses(const std::vector<std::string>& classifiers) {
  std::vector<std::string_view> names;
  for (const std::string_view classifier : classifiers) {
    const std::string_view name = trim(classifier.substr(classifier.rfind(':') + 1));
    if (classifier.starts_with("License :: ") && name != "OSI Approved") {
      names.push_back(name);
    }
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

/// Some projects put the licence's whole text where its name belongs.
std::string license_of(const pyspec::Metadata& metadata) {
  constexpr std::size_t longest_name = 80;
  if (!metadata.license_expression.empty()) {
    return metadata.license_expression;
  }
  if (!metadata.license.empty() && metadata.license.size() <= longest_name && metadata.license != "UNKNOWN") {
    return metadata.license;
  }
  return classified_licenses(metadata.classifiers);
}

std::string conda_purl(const scanner::CondaPackage& package) {
  std::vector<std::string> qualifiers;
  for (const auto& [name, value] :
       {std::pair("build", package.build), {"channel", package.channel}, {"subdir", package.subdir}}) {
    if (!value.empty()) {
      qualifiers.push_back(fmt::format("{}={}", name, percent_encode(value)));
    }
  }
  return fmt::format("pkg:conda/{}@{}{}{}", percent_encode(package.name), percent_encode(package.version),
                     qualifiers.empty() ? "" : "?", fmt::join(qualifiers, "&"));
}

using Shipped = std::map<std::string, const scanner::Distribution*>;

/// What a package needs for an extra counts only if another package asks for that extra.
std::map<std::string, std::set<std::string>> find_needs(const Shipped& shipped, const pyspec::Target& target) {
  std::vector<std::string> names;
  pyspec::RequirementLines installed;
  for (const auto& [name, distribution] : shipped) {
    names.push_back(name);
    installed[name] = &distribution->metadata.requires_dist;
  }
  std::map<std::string, std::set<std::string>> needs;
  pyspec::walk_requirements(names, installed, target, [&](auto& demand, auto& /*line*/, auto& requirement) {
    if (requirement && requirement->name != demand.first && shipped.contains(requirement->name)) {
      needs[demand.first].insert(requirement->name);
    }
  });
  std::map<std::string, std::string> by_conda_name;
  for (const auto& [name, distribution] : shipped) {
    if (const auto& conda = distribution->conda) {
      by_conda_name.emplace(conda->name, name);
    }
  }
  for (const auto& [conda_name, name] : by_conda_name) {
    for (const std::string& other : held(shipped.at(name)->conda).depends) {
      if (const std::string* needed = value_at(by_conda_name, other)) {
        needs[name].insert(*needed);
      }
    }
  }
  return needs;
}

/// By their paths from that folder.
NamedFiles files_under(const Entries& sorted, std::string_view folder) {
  const std::string start = fmt::format("{}/", folder);
  NamedFiles files;
  for (const Entry& entry : contents::entries_starting(sorted, start)) {
    if (entry.kind != FileKind::directory) {
      files[entry.path.substr(start.size())] = &entry;
    }
  }
  return files;
}

/// Looks files up in the layer plans.
class PlannedFiles {
 public:
  explicit PlannedFiles(const std::vector<LayerPlan>& plans) : plans_(plans) {}

  /// Null unless a file or a link ships at this path under the prefix.
  [[nodiscard]] const Entry* find(std::string_view path) const {
    const std::string wanted = join_path(contents::image_prefix, path);
    for (const LayerPlan& plan : plans_) {
      if (const Entry* found = contents::find_entry(plan.entries, wanted);
          found != nullptr && found->kind != FileKind::directory) {
        return found;
      }
    }
    return nullptr;
  }

  [[nodiscard]] NamedFiles under(std::string_view folder) const {
    NamedFiles files;
    for (const LayerPlan& plan : plans_) {
      files.merge(files_under(plan.entries, join_path(contents::image_prefix, folder)));
    }
    return files;
  }

  /// A wheel that ships in place of a distribution may spell its dist-info otherwise.
  [[nodiscard]] const Entry* record_of(const scanner::Distribution& distribution) const {
    if (!distribution.info_path.ends_with(".dist-info") || distribution.conda) {
      return nullptr;
    }
    if (const Entry* record = find(distribution.info_path + "/RECORD")) {
      return record;
    }
    for (const auto& [path, entry] : under(parent_of(distribution.info_path))) {
      if (path.ends_with(".dist-info/RECORD") &&
          pyspec::normalise_name(path.substr(0, path.find('-'))) == distribution.name) {
        return entry;
      }
    }
    return nullptr;
  }

 private:
  const std::vector<LayerPlan>& plans_;
};

/// A link counts as the text of its target.
FileHashes hash_files(const NamedFiles& files, Memo& memo) {
  FileHashes hashes;
  for (const auto& [name, file] : files) {
    hashes[name] =
        file->kind == FileKind::symlink ? to_hex(sha256(file->link_target())) : to_hex(memo.sha256_of(*file));
  }
  return hashes;
}

std::optional<FileHashes> list_briefly(const NamedFiles& files, Memo& memo) {
  if (files.size() > most_listed_files) {
    return std::nullopt;
  }
  FileHashes hashes = hash_files(files, memo);
  for (auto& [name, hash] : hashes) {
    hash.resize(listed_hash_digits);
  }
  return hashes;
}

/// Whether pip's vendored files count as edited depends on their dates, which must not reach the image.
NamedFiles edited_files(const scanner::Distribution& distribution, const scanner::Edits& edits,
                        const PlannedFiles& planned) {
  NamedFiles files;
  if (const auto* rows = value_at(edits, distribution.name)) {
    for (const std::string& row : *rows) {
      const Entry* file = planned.find(join_path(parent_of(distribution.info_path), row));
      if (file != nullptr && !row.starts_with("pip/_vendor/")) {
        files[row] = file;
      }
    }
  }
  return files;
}

NamedFiles owned_files(const scanner::Distribution& distribution, const scanner::Environment& environment,
                       const PlannedFiles& planned) {
  NamedFiles files;
  for (const scanner::OwnedFile& owned : distribution.files) {
    const std::string& path = environment.files[owned.index].path;
    if (const Entry* file = planned.find(path)) {
      files[path] = file;
    }
  }
  return files;
}

std::string as_sha256sum_prints(const FileHashes& hashes) {
  std::string listing;
  for (const auto& [name, hash] : hashes) {
    listing += fmt::format("{}  {}\n", hash, name);
  }
  return listing;
}

struct Measures {
  std::string hash;
  std::uint64_t files = 0;
  std::uint64_t size = 0;
};

/// Sets a package's `hash`, `files` and `size`. Formatting its RECORD is slow, so the memo keeps them.
void measure(InventoryPackage& package, const Entry* record, const NamedFiles& unrecorded, Memo& memo) {
  const std::string listing = as_sha256sum_prints(package.modified) + as_sha256sum_prints(hash_files(unrecorded, memo));
  const Fingerprint key = (record != nullptr ? record->fingerprint : Fingerprint()).with(listing);
  const auto compute = [&] {
    const std::string text =
        record != nullptr ? read_all(*record->open(), pyspec::record_size_limit, record->path) : "";
    const std::vector<pyspec::RecordRow> rows = pyspec::parse_record(text);
    std::uint64_t size = 0;
    for (const pyspec::RecordRow& row : rows) {
      size += row.size.value_or(0);
    }
    for (const auto& [name, file] : unrecorded) {
      size += file->size;
    }
    return Measures{to_hex(sha256(text + listing)), rows.size() + unrecorded.size(), size};
  };
  const auto measures = memo.get<Measures>("package", key, compute);
  package.hash = measures.hash;
  package.files = measures.files;
  package.size = measures.size;
}

InventoryPackage describe_package(const scanner::Distribution& distribution, const scanner::Environment& environment,
                                  const scanner::Edits& edits, const PlannedFiles& planned, Memo& memo) {
  const pyspec::Metadata& metadata = distribution.metadata;
  InventoryPackage package{.version = metadata.version,
                           .license = license_of(metadata),
                           .is_spdx = !metadata.license_expression.empty(),
                           .modified = hash_files(edited_files(distribution, edits, planned), memo),
                           .editable = distribution.editable()};
  if (const auto& conda = distribution.conda) {
    package.purl = conda_purl(*conda);
    package.license = package.license.empty() ? conda->license : package.license;
  }
  if (distribution.place != scanner::ImportedFrom::venv) {
    package.inherited_from = scanner::place_name(distribution.place);
  }
  NamedFiles unrecorded;
  if (package.editable) {
    unrecorded = planned.under(contents::editable_folder(distribution.name));
    package.sources = list_briefly(unrecorded, memo);
  }
  const Entry* record = planned.record_of(distribution);
  if (record == nullptr) {
    unrecorded.merge(owned_files(distribution, environment, planned));
  }
  measure(package, record, unrecorded, memo);
  return package;
}

std::vector<InventoryAddition> describe_additions(const std::vector<contents::Addition>& additions, Memo& memo) {
  std::vector<InventoryAddition> described;
  for (const auto& [kind, name, value, entries, program_path] : additions) {
    NamedFiles files;
    for (const Entry& entry : entries) {
      if (entry.kind != FileKind::directory) {
        files[entry.path] = &entry;
      }
    }
    described.push_back({kind, name, value, to_hex(sha256(as_sha256sum_prints(hash_files(files, memo)))), files.size(),
                         total_size(entries),
                         kind == contents::Addition::Kind::code
                             ? list_briefly(files_under(entries, value.substr(1)), memo)
                             : std::nullopt});
  }
  return described;
}

void note_slimming(const contents::Slimming& slimming, Inventory& inventory) {
  inventory.cpu_only.emplace(slimming.dropped.names.begin(), slimming.dropped.names.end());
  for (const auto& [path, replacement] : slimming.replaced) {
    inventory.packages[replacement.package].cpu_only[path] = contents::name_of_change(replacement.change);
  }
}

}  // namespace

Inventory take_inventory(const PlannedDraft& planned_draft, const scanner::Environment& environment,
                         const pyspec::Target& target, Workspace& workspace) {
  const Draft& draft = planned_draft.draft;
  const std::vector<LayerPlan>& plans = planned_draft.plans;
  const std::optional<Entries>& unowned = planned_draft.unowned;
  const PlannedFiles planned(plans);
  Inventory inventory{
      .python = target.python.text(),
      .unowned = unowned ? list_briefly(files_under(*unowned, contents::image_prefix), workspace.memo) : std::nullopt};
  for (const LayerPlan& plan : plans) {
    inventory.layers.push_back({plan.name, plan.packages});
    for (const std::string& name : plan.packages) {
      inventory.packages[name];
    }
  }
  Shipped shipped;
  for (const scanner::Distribution& distribution : environment.distributions) {
    if (inventory.packages.contains(distribution.name)) {
      shipped[distribution.name] = &distribution;
    }
  }
  const std::vector<Shipped::value_type> each(shipped.begin(), shipped.end());
  parallel_for(each.size(), workspace.jobs, [&](std::size_t i) {
    const auto& [name, distribution] = each[i];
    inventory.packages.at(name) =
        describe_package(*distribution, environment, planned_draft.edits, planned, workspace.memo);
  });
  for (const auto& [name, needs] : find_needs(shipped, target)) {
    inventory.packages.at(name).needs.assign(needs.begin(), needs.end());
  }
  inventory.additions = describe_additions(draft.additions, workspace.memo);
  if (draft.slimming) {
    note_slimming(*draft.slimming, inventory);
  }
  return inventory;
}

Inventory take_inventory(const Draft& draft, const scanner::Environment& environment, const pyspec::Target& target,
                         Workspace& workspace) {
  return take_inventory({draft, plan_layers(draft.bundles, {}, 1), unowned_entries(draft.bundles),
                         find_shipped_edits(draft, environment, workspace)},
                        environment, target, workspace);
}

std::optional<Entries> unowned_entries(const std::vector<contents::Bundle>& bundles) {
  const auto bundle = std::ranges::find(bundles, contents::Bundle::Kind::unowned, &contents::Bundle::kind);
  if (bundle == bundles.end()) {
    return Entries();
  }
  const auto files =
      std::ranges::count_if(bundle->entries, [](const Entry& entry) { return entry.kind != FileKind::directory; });
  return std::cmp_greater(files, most_listed_files) ? std::nullopt : std::optional(bundle->entries);
}

}  // namespace cswbuild::imagebuild
