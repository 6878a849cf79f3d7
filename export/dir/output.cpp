#include "export/dir/output.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include "export/dir/python_path.h"
#include "export/dir/relocation.h"
#include "export/dir/snapshot.h"
#include "support/fs/folder.h"
#include "support/fs/leftovers.h"
#include "support/fs/lock.h"
#include "support/fs/path.h"
#include "support/sha256.h"
#include "support/text/encoding.h"
#include "support/text/text.h"

namespace cswbuild::exports {
namespace {

constexpr std::string_view marker_name = "cswbuild-dir";
constexpr std::string_view marker_text = "cswbuild-dir 1\n";

bool holds_finished_files(const fs::path& folder) {
  std::error_code failure;
  for (fs::directory_iterator item(folder, failure); !failure && item != fs::end(item); item.increment(failure)) {
    if (!is_partial_name(name_of(item->path().native()))) {
      return true;
    }
  }
  if (failure && failure != std::errc::no_such_file_or_directory) {
    throw Error(Failure::usage, fmt::format("cannot list `{}`: {}", folder.native(), failure.message()),
                "name a folder that is new or empty");
  }
  return false;
}

void make_output(const fs::path& folder) {
  check_directory(folder);
  if (!stat_path(folder / marker_name)) {
    make_directories(folder);
    write_file(folder / marker_name, marker_text);
  }
  make_shared_folder(folder / "snapshots");
}

/// What another thread makes meanwhile is at worst too private.
unsigned current_umask() {
  const mode_t mask = ::umask(077);
  ::umask(mask);
  return mask;
}

/// Stands for all that a snapshot is made from.
std::string content_digest(const fs::path& folder, const Entries& entries, const Stamp& stamp, Workspace& workspace) {
  const std::vector<std::string> keys = content_keys(entries, stamp, workspace);
  Sha256 hash;
  hash.update(fmt::format("{}{}\n{}\n", marker_text, folder.native(), stamp.bytecode));
  for (std::size_t i = 0; i < entries.size(); ++i) {
    hash.update(fmt::format("{} {}{}", keys[i], entries[i].path, '\0'));
  }
  return hash.finish();
}

struct SnapshotName {
  fs::path path;
  bool is_filled = false;
  Findings findings;
};

/// A damaged snapshot may still be in use, so it stays, and the content takes the next of its names.
SnapshotName choose_name(const fs::path& folder, std::string digest, std::int64_t epoch, unsigned jobs,
                         const Announce& announce) {
  for (SnapshotName place;; digest = sha256(digest)) {
    place.path = folder / "snapshots" / to_hex(digest).substr(0, 20);
    announce(place.path);
    if (!stat_path(place.path)) {
      return place;
    }
    const auto damage = find_damage(place.path, epoch, jobs);
    if (!damage) {
      place.is_filled = true;
      return place;
    }
    place.findings.push_back(
        {.code = Code::snapshot_damaged,
         .message = fmt::format("`{}` is missing or was changed, so another snapshot is used", *damage),
         .hint = "`cswbuild images prune` removes the damaged one in time, as it does any other"});
  }
}

Findings check_readable(const fs::path& folder, const fs::path& snapshot) {
  for (const fs::path& path : {folder, snapshot.parent_path(), snapshot}) {
    if (const auto stat = stat_path(path); stat && (stat->mode & S_IXOTH) == 0) {
      return {{.code = Code::snapshot_private,
               .message = fmt::format("`{}` is closed to other users", path.native()),
               .hint = "if the workers run as another user, build with `umask 022` and open the folder with `chmod`"}};
    }
  }
  return {};
}

}  // namespace

void check_directory(const fs::path& folder) {
  const auto is_unfit = [](unsigned char c) { return c < ' ' || c == ':' || c == '\'' || c == '"' || c == '\\'; };
  if (std::ranges::any_of(folder.native(), is_unfit)) {
    throw Error(Failure::usage, fmt::format("`{}` cannot be on Python's path", folder.native()),
                "name a folder with no colon, quote, backslash or control character in its path");
  }
  // In this order, since another run writes the marker before all else.
  if (!holds_finished_files(folder)) {
    return;
  }
  const auto marker = read_file_if_present(folder / marker_name, KiB);
  if (marker != marker_text) {
    throw Error(Failure::usage,
                fmt::format("`{}` {}", folder.native(),
                            marker ? "is in a format that this cswbuild does not know"
                                   : "is not empty, and is no `dir:` output of cswbuild's"),
                "name a folder that is new or empty");
  }
}

Snapshot write_directory(const fs::path& folder, const imagebuild::Draft& draft,
                         const scanner::Environment& environment, const scanner::Interpreter& interpreter,
                         std::int64_t epoch, Workspace& workspace, const Announce& announce) {
  Entries entries = entries_in_prefix(draft.bundles);
  PythonPath python_path = plan_python_path(entries, environment.search_order(), draft.additions, workspace.memo);
  append(entries, std::move(python_path.entries));
  std::ranges::sort(entries, {}, &Entry::path);

  contents::Bytecode bytecode(environment, interpreter, epoch, workspace);
  const Stamp stamp{epoch, current_umask() | write_bits, bytecode.fingerprint().hex()};
  const std::string digest = content_digest(folder, entries, stamp, workspace);

  Snapshot snapshot{.mount_dirs = {folder.native()}, .findings = std::move(python_path.findings)};
  SnapshotName place = choose_name(folder, digest, epoch, workspace.jobs, announce);
  if (!place.is_filled) {
    make_output(folder);
    const FileLock lock(folder / ".lock");
    place = choose_name(folder, digest, epoch, workspace.jobs, announce);
    if (!place.is_filled) {
      relocate(entries, environment, place.path.native(), workspace.memo);
      const Tally tally = write_snapshot(place.path, folder, entries, bytecode, stamp, workspace);
      snapshot.is_new = true;
      snapshot.written_files = tally.written_files;
      snapshot.written_bytes = tally.written_bytes;
      snapshot.linked_files = tally.linked_files;
    }
  }
  replace_symlink(folder / "current", place.path.lexically_relative(folder));

  snapshot.path = place.path.native();
  for (const std::string& path : python_path.folders) {
    snapshot.python_paths.push_back(join_path(snapshot.path, contents::without_prefix(path)));
  }
  append(snapshot.findings, std::move(place.findings));
  append(snapshot.findings, check_readable(folder, place.path));
  return snapshot;
}

void tag_snapshot(const fs::path& snapshot, const std::string& tag) {
  const fs::path tags = snapshot.parent_path().parent_path() / "tags";
  make_shared_folder(tags);
  replace_symlink(tags / tag, snapshot.lexically_relative(tags));
}

}  // namespace cswbuild::exports
