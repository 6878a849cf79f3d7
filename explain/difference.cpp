#include "explain/difference.h"

#include <fmt/core.h>

#include <array>
#include <set>

#include "pyspec/version.h"
#include "support/text/text.h"

namespace cswbuild::explain {
namespace {

using imagebuild::FileHashes;
using imagebuild::InventoryPackage;
using enum Change::Kind;

/// What it is called when only the second list has a file, and when only the first has.
struct Verbs {
  Change::Kind came;
  Change::Kind went;
};

std::vector<Change> compare_files(const std::string& subject, const FileHashes& before, const FileHashes& after,
                                  Verbs verbs) {
  std::vector<Change> changes;
  for (const auto& [file, hash] : after) {
    if (const auto old = before.find(file); old == before.end() || old->second != hash) {
      changes.push_back({.kind = old == before.end() ? verbs.came : edited, .subject = subject, .file = file});
    }
  }
  for (const auto& [file, hash] : before) {
    if (!after.contains(file)) {
      changes.push_back({.kind = verbs.went, .subject = subject, .file = file});
    }
  }
  return changes;
}

/// Nothing unless both images list those files.
std::vector<Change> compare_trees(const std::string& subject, const std::optional<FileHashes>& before,
                                  const std::optional<FileHashes>& after) {
  return before && after ? compare_files(subject, *before, *after, {file_added, file_removed}) : std::vector<Change>();
}

Change::Kind direction(const std::string& before, const std::string& after) {
  const auto old_version = pyspec::Version::parse(before);
  const auto new_version = pyspec::Version::parse(after);
  if (!old_version || !new_version || *old_version == *new_version) {
    return changed;
  }
  return *old_version < *new_version ? upgraded : downgraded;
}

/// Under one version, and beyond an editable's source. No hand edit accounts for that.
bool gained_or_lost_files(const InventoryPackage& before, const InventoryPackage& after) {
  return before.version == after.version && !before.editable && !after.editable && before.files != after.files;
}

std::vector<Change> compare_package(const std::string& name, const InventoryPackage& before,
                                    const InventoryPackage& after) {
  std::vector<Change> changes;
  if (before.version != after.version) {
    changes.push_back({direction(before.version, after.version), name, before.version, after.version});
  }
  append(changes, compare_files(name, before.modified, after.modified, {edited, restored}));
  append(changes, compare_trees(name, before.sources, after.sources));
  const bool files_differ = before.hash != after.hash && !before.hash.empty() && !after.hash.empty();
  if (files_differ && (changes.empty() || gained_or_lost_files(before, after))) {
    changes.push_back({changed, name, "sha256:" + before.hash, "sha256:" + after.hash});
  }
  return changes;
}

std::vector<Change> compare_additions(const std::vector<imagebuild::InventoryAddition>& before,
                                      const std::vector<imagebuild::InventoryAddition>& after) {
  const auto find = [](const auto& all, const imagebuild::InventoryAddition& sought) {
    return std::ranges::find_if(all,
                                [&](const auto& each) { return each.kind == sought.kind && each.name == sought.name; });
  };
  std::vector<Change> changes;
  for (const auto& old : before) {
    if (find(after, old) == after.end()) {
      changes.push_back(
          {.kind = removed, .subject = fmt::format("({})", contents::name_of_kind(old.kind)), .file = old.name});
    }
  }
  for (const auto& addition : after) {
    const std::string subject = fmt::format("({})", contents::name_of_kind(addition.kind));
    const auto old = find(before, addition);
    if (old == before.end()) {
      changes.push_back({.kind = added, .subject = subject, .file = addition.name});
    } else if (auto files = compare_trees(subject, old->sources, addition.sources); !files.empty()) {
      std::ranges::for_each(files, [&](Change& change) { change.file.insert(0, addition.name + "/"); });
      append(changes, std::move(files));
    } else if (old->hash != addition.hash ||
               (old->value != addition.value && addition.kind != contents::Addition::Kind::library)) {
      changes.push_back({.kind = changed, .subject = subject, .file = addition.name});
    }
  }
  return changes;
}

}  // namespace

std::string_view kind_name(Change::Kind kind) {
  constexpr auto names = std::to_array<std::string_view>(
      {"added", "removed", "upgraded", "downgraded", "changed", "edited", "restored", "file-added", "file-removed"});
  return names.at(static_cast<std::size_t>(kind));
}

std::string change_in_words(const Change& change) {
  const bool is_package = !change.subject.starts_with('(');
  const std::string subject =
      is_package ? fmt::format("`{}`", change.subject) : change.subject.substr(1, change.subject.size() - 2);
  if (!is_package && !change.file.empty()) {
    return fmt::format("{} `{}` {}", subject == "unowned" ? "file" : subject, change.file,
                       replace_all(kind_name(change.kind), "file-", ""));
  }
  const std::string start = fmt::format("{} {}", subject, replace_all(kind_name(change.kind), "-", " "));
  if (!change.file.empty()) {
    return fmt::format("{} (`{}`)", start, change.file);
  }
  const bool has_versions = !change.before.empty() && !change.after.empty() && !change.before.starts_with("sha256:");
  return has_versions ? fmt::format("{} from {} to {}", start, change.before, change.after) : start;
}

std::vector<Change> compare_inventories(const imagebuild::Inventory& before, const imagebuild::Inventory& after) {
  std::vector<Change> changes;
  if (before.python != after.python) {
    changes.push_back({changed, "(python)", before.python, after.python});
  }
  if (before.base != after.base) {
    changes.push_back({changed, "(base)", before.base, after.base});
  }
  if (before.cpu_only.has_value() != after.cpu_only.has_value()) {
    changes.push_back({.kind = after.cpu_only ? added : removed, .subject = "(option)", .file = "--cpu-only"});
  }
  for (const auto& [name, package] : before.packages) {
    if (!after.packages.contains(name)) {
      changes.push_back({.kind = removed, .subject = name, .before = package.version});
    }
  }
  for (const auto& [name, package] : after.packages) {
    if (const auto old = before.packages.find(name); old != before.packages.end()) {
      append(changes, compare_package(name, old->second, package));
    } else {
      changes.push_back({.kind = added, .subject = name, .after = package.version});
    }
  }
  append(changes, compare_trees("(unowned)", before.unowned, after.unowned));
  append(changes, compare_additions(before.additions, after.additions));
  return changes;
}

Difference compare(const imagebuild::PublishedImage& before, const imagebuild::PublishedImage& after) {
  Difference difference;
  if (before.inventory && after.inventory) {
    difference.changes = compare_inventories(*before.inventory, *after.inventory);
  }
  std::set<registry::Digest> present;
  for (const imagebuild::PublishedLayer& layer : before.layers) {
    present.insert(layer.descriptor.digest);
  }
  for (const imagebuild::PublishedLayer& layer : after.layers) {
    if (present.insert(layer.descriptor.digest).second) {
      difference.new_layers.push_back(layer);
      difference.push_bytes += layer.descriptor.size;
    }
  }
  return difference;
}

}  // namespace cswbuild::explain
