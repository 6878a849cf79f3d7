#include "export/root/mounts.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <ranges>

#include "contents/entries.h"
#include "support/finding.h"
#include "support/fs/path.h"
#include "support/threads/parallel.h"

namespace cswbuild::exports {
namespace {

// The cost of writing something is counted in bytes.
constexpr std::uint64_t cost_of_a_file = 32 * KiB;
constexpr std::uint64_t least_mounted_cost = 256 * KiB;

/// A folder that the entries name or imply.
struct RootSubfolder {
  std::map<std::string_view, const Entry*> children;  ///< By name. A folder is null.
  std::uint64_t cost = 0;                             ///< Of all that is beneath it.
  std::string source;                                 ///< The folder of this machine that it may be a copy of.
  bool is_copy = false;
};

/// By path, so that each comes after its parent.
using RootSubfolders = std::map<std::string_view, RootSubfolder>;

struct MountCandidate {
  std::string path;
  std::string source;
  std::uint64_t cost = 0;
};

RootSubfolder& subfolder_at(std::string_view path, RootSubfolders& folders) {
  const auto [found, is_new] = folders.try_emplace(path);
  if (is_new && !path.empty()) {
    subfolder_at(parent_of(path), folders).children.emplace(name_of(path), nullptr);
  }
  return found->second;
}

/// A file that has kept its name suggests the source of its folder, and so on upwards.
void guess_sources(const Entry& file, RootSubfolders& folders) {
  const std::string host_path = file.host_path();
  std::string_view source = host_path;
  for (std::string_view path = file.path; !path.empty() && name_of(path) == name_of(source);) {
    path = parent_of(path);
    source = parent_of(source);
    std::string& guess = folders.at(path).source;
    if (!guess.empty()) {
      return;
    }
    guess = source;
  }
}

RootSubfolders list_subfolders(const Entries& entries) {
  RootSubfolders folders;
  for (const Entry& entry : entries) {
    if (entry.kind == FileKind::directory) {
      subfolder_at(entry.path, folders);
      continue;
    }
    RootSubfolder& folder = subfolder_at(parent_of(entry.path), folders);
    folder.children.emplace(name_of(entry.path), &entry);
    folder.cost += cost_of_a_file + entry.size;
    if (folder.source.empty() && entry.is_on_disk()) {
      guess_sources(entry, folders);
    }
  }
  for (auto& [path, folder] : folders) {
    if (const std::string& above = folders.at(parent_of(path)).source; folder.source.empty() && !above.empty()) {
      folder.source = join_path(above, name_of(path));
    }
  }
  return folders;
}

/// A runtime may drop the user's groups, so a file must be open to all or else be the user's own.
bool can_stand_for(const Entry& file) {
  const std::uint32_t mode = file.host_stat().mode;
  struct stat status{};
  return file.is_on_disk() && ((mode & 0111) != 0) == ((file.mode & 0111) != 0) &&
         ((mode & S_IROTH) != 0 || (::stat(file.host_path().c_str(), &status) == 0 && status.st_uid == ::geteuid()));
}

/// `entry` is null for a folder.
bool is_same_child(const Entry* entry, const fs::directory_entry& child) {
  std::error_code failure;
  if (child.is_symlink(failure)) {
    return entry != nullptr && entry->kind == FileKind::symlink &&
           fs::read_symlink(child.path(), failure).native() == entry->link_target();
  }
  if (entry == nullptr) {
    return child.is_directory(failure);
  }
  return child.is_regular_file(failure) && entry->host_path() == child.path().native() && can_stand_for(*entry);
}

/// It does not look into subfolders.
bool has_same_children(const RootSubfolder& folder) {
  std::size_t same = 0;
  std::error_code failure;
  for (fs::directory_iterator child(folder.source, failure); !failure && child != fs::end(child);
       child.increment(failure)) {
    const std::string_view name = name_of(child->path().native());
    if (const auto found = folder.children.find(name); found != folder.children.end()) {
      if (!is_same_child(found->second, *child)) {
        return false;
      }
      ++same;
    } else if (name != "__pycache__") {
      return false;
    }
  }
  return !failure && same == folder.children.size();
}

void find_copies(RootSubfolders& folders, unsigned jobs) {
  std::vector<RootSubfolder*> guessed;
  for (auto& [path, folder] : folders) {
    if (!folder.source.empty()) {
      guessed.push_back(&folder);
    }
  }
  parallel_for(guessed.size(), jobs, [&](std::size_t i) { guessed[i]->is_copy = has_same_children(*guessed[i]); });
  for (const auto& [path, folder] : folders | std::views::reverse) {
    if (!path.empty()) {
      RootSubfolder& parent = folders.at(parent_of(path));
      parent.cost += cost_of_a_file + folder.cost;
      parent.is_copy = parent.is_copy && folder.is_copy && folder.source == join_path(parent.source, name_of(path));
    }
  }
}

bool may_be_mounted(const MountCandidate& candidate, const std::vector<std::string>& reserved) {
  const auto overlaps = [&](const std::string& path) {
    return relative_to(path, candidate.path) || relative_to(candidate.path, path);
  };
  // podman and Apptainer give these characters a meaning in the description of a mount.
  return candidate.cost >= least_mounted_cost && std::ranges::none_of(reserved, overlaps) &&
         (candidate.path + candidate.source).find_first_of(":,\"\\\n") == std::string::npos;
}

/// The largest pieces of the folder at `path` that could each be one mount.
void collect_candidates(const std::string& path, const RootSubfolders& folders,
                        const std::vector<std::string>& reserved, std::vector<MountCandidate>& candidates) {
  const RootSubfolder& folder = folders.at(path);
  if (MountCandidate whole{path, folder.source, folder.cost};
      folder.is_copy && !path.empty() && may_be_mounted(whole, reserved)) {
    candidates.push_back(std::move(whole));
    return;
  }
  for (const auto& [name, entry] : folder.children) {
    if (entry == nullptr) {
      collect_candidates(join_path(path, name), folders, reserved, candidates);
      continue;
    }
    // A module is written, since its bytecode must know its date.
    if (MountCandidate file{entry->path, entry->host_path(), entry->size};
        !name.ends_with(".py") && may_be_mounted(file, reserved) && can_stand_for(*entry)) {
      candidates.push_back(std::move(file));
    }
  }
}

std::vector<MountCandidate> choose_mounts(const Entries& entries, const std::vector<std::string>& reserved,
                                          unsigned jobs) {
  RootSubfolders folders = list_subfolders(entries);
  subfolder_at("", folders);
  find_copies(folders, jobs);
  std::vector<MountCandidate> candidates;
  collect_candidates("", folders, reserved, candidates);
  std::ranges::stable_sort(candidates, std::greater(), &MountCandidate::cost);
  candidates.resize(std::min(candidates.size(), most_root_mounts));
  return candidates;
}

}  // namespace

MountPlan plan_mounts(Entries sorted, const std::vector<std::string>& reserved, unsigned jobs) {
  MountPlan plan;
  std::vector<bool> is_mounted(sorted.size());
  for (const MountCandidate& mount : choose_mounts(sorted, reserved, jobs)) {
    const auto beneath = contents::entries_starting(sorted, mount.path + "/");
    std::fill_n(is_mounted.begin() + (beneath.data() - sorted.data()), beneath.size(), true);
    plan.written.push_back(beneath.empty() ? Entry::bytes(mount.path, "") : Entry::directory(mount.path));
    plan.mounted.emplace("/" + mount.path, mount.source);
  }
  for (std::size_t i = 0; i < sorted.size(); ++i) {
    if (!is_mounted[i]) {
      plan.written.push_back(std::move(sorted[i]));
    }
  }
  contents::sort_without_repeats(plan.written);
  return plan;
}

}  // namespace cswbuild::exports
