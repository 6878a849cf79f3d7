#include "contents/editable/checkout_state.h"

#include <fmt/core.h>

#include <algorithm>

#include "contents/editable/git.h"
#include "support/fs/path.h"
#include "support/hash.h"
#include "support/text/encoding.h"
#include "support/text/text.h"

namespace cswbuild::contents {
namespace {

/// Whether the entry's bytes are in memory, and are those that git calls `object`.
bool is_known_to_be(const Entry& entry, const std::string& object) {
  constexpr std::size_t sha1_digits = 40;
  const auto* file = std::get_if<HostFile>(&entry.source);
  std::optional<Hash> hash = Hash::named(object.size() == sha1_digits ? "sha1" : "sha256");
  if (file == nullptr || !file->copy || !hash) {
    return false;
  }
  const std::string bytes = read_some(*entry.open(), entry.size);
  hash->update(fmt::format("blob {}{}", bytes.size(), '\0'));
  hash->update(bytes);
  return to_hex(hash->finish()) == object;
}

/// The submodule or the link that a path lies in, if any.
WorkTree::Index::const_iterator tracked_above(const WorkTree::Index& index, std::string_view path) {
  auto found = index.end();
  while (found == index.end() && !path.empty()) {
    path = parent_of(path);
    found = index.find(path);
  }
  return found;
}

bool was_touched_since_listing(const Entry* entry) { return stat_path(entry->host_path()) != entry->host_stat(); }

/// What ships of a checkout, sorted by what its index says of each file.
struct FilesByIndex {
  std::vector<WorkTree::Child> as_tracked;
  std::vector<const Entry*> doubtful;  ///< These differ from the index, unless git converts them as it does for LFS.
  std::vector<WorkTree::Child> untracked;
  std::map<std::string, Entries> in_submodules;
};

FilesByIndex sort_by_index(const Entries& shipped, const WorkTree::Index& index, const std::string& top) {
  FilesByIndex files;
  for (const Entry& entry : shipped) {
    const std::string path = entry.host_path();
    if (!relative_to(path, top)) {
      continue;
    }
    if (const auto tracked = index.find(path); tracked != index.end()) {
      if (is_known_to_be(entry, tracked->second.object)) {
        files.as_tracked.push_back({path});
      } else {
        files.doubtful.push_back(&entry);
      }
    } else if (const auto above = tracked_above(index, path); above != index.end()) {
      if (above->second.is_submodule) {
        files.in_submodules[above->first].push_back(entry);
      }
    } else if (!contains(path, ".egg-info/")) {  // `pip install -e` leaves that in the source.
      files.untracked.push_back({path});
    }
  }
  return files;
}

CheckoutState read_state_by(Deadline deadline, const std::string& folder, const Entries& shipped);

std::optional<bool> has_changes(WorkTree& git, const std::string& commit, const std::string& folder,
                                const WorkTree::Index& index, const Entries& shipped, Deadline deadline) {
  const FilesByIndex files = sort_by_index(shipped, index, git.top());
  // git sees a doubtful file as it is now. If that is not as it was listed, as after `git stash`, the listing counts.
  if (!git.ignores_all(files.untracked) || git.differs_from(commit, folder, index, files.as_tracked) ||
      std::ranges::any_of(files.doubtful, was_touched_since_listing)) {
    return true;
  }
  for (const auto& [path, entries] : files.in_submodules) {
    const CheckoutState inner = read_state_by(deadline, path, entries);
    if (inner.has_changes != false) {
      return inner.has_changes;
    }
    if (inner.commit != index.at(path).object) {
      return true;
    }
  }
  return false;
}

CheckoutState read_state_by(Deadline deadline, const std::string& folder, const Entries& shipped) {
  CheckoutState state;
  const std::string top = checkout_holding(folder);
  try {
    Memo memo;
    Findings reported_by_the_listing;
    if (top.empty()) {
      return state;
    }
    WorkTree git(top, memo, reported_by_the_listing);
    git.give_up_at(deadline);
    const std::string commit = git.head();
    const WorkTree::Index index = git.index_under(folder);
    if (!index.empty()) {  // A project may merely lie in a checkout, such as one of a home folder's settings.
      state.commit = commit;
      state.has_changes = has_changes(git, commit, folder, index, shipped, deadline);
    }
    return state;
  } catch (const Error&) {
    return state;
  }
}

}  // namespace

/// A job waits for the answer before it gets its packages, so git is given little time.
CheckoutState read_checkout_state(const std::string& folder, const Entries& shipped) {
  return read_state_by(Deadline::clock::now() + std::chrono::seconds(10), folder, shipped);
}

}  // namespace cswbuild::contents
