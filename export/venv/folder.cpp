#include "export/venv/folder.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>

#include "contents/bytecode/bytecode.h"
#include "contents/prefix.h"
#include "export/plain_files.h"
#include "support/fs/leftovers.h"
#include "support/threads/latency.h"

namespace cswbuild::exports {
namespace {

void require_names_inside(const Entries& entries, const std::set<std::string_view>& folders) {
  for (const Entry& entry : entries) {
    const std::string_view path = contents::without_prefix(entry.path);
    if (path.empty() || join_path("", entry.path) != entry.path ||
        (entry.kind != FileKind::directory && folders.contains(path))) {
      throw Error(Failure::usage, fmt::format("`/{}` could lead outside the venv, so nothing is written", entry.path),
                  "another tool has changed the image: build it again", Code::malformed);
    }
  }
}

/// An installer writes these last. By that, a build knows the bytecode beside them to be the installer's own.
bool ends_an_install(const Entry& entry) {
  return entry.path.ends_with(".dist-info/RECORD") || entry.path.ends_with(".dist-info/INSTALLER");
}

/// Without these, nothing takes the folder for an environment.
bool makes_an_environment(const std::string& name) { return name == "pyvenv.cfg" || name == "conda-meta"; }

}  // namespace

void VenvFolder::check(const fs::path& path) {
  require_plain_path(path);
  if (holds_finished_files(path)) {
    throw Error(Failure::usage, fmt::format("`{}` is not empty", path.native()), "name a folder that is new or empty");
  }
  check_writable(path);
}

VenvFolder::VenvFolder(fs::path path) : path_(std::move(path)), is_new_(!stat_path(path_)) {
  make_directories(path_);
  remove_leftovers(path_);
  scratch_ = std::make_unique<TemporaryDirectory>(path_);
}

VenvFolder::~VenvFolder() {
  scratch_.reset();
  if (is_new_) {
    ::rmdir(path_.c_str());  // It fails if the venv is there.
  }
}

void VenvFolder::write_entry(const Entry& entry, const std::string& root, std::int64_t date) const {
  const std::string path = fmt::format("{}/{}", root, contents::without_prefix(entry.path));
  const bool is_source = path.ends_with(".py");
  if (entry.kind == FileKind::symlink) {
    write_new_link(path, entry.link_target());
  } else if (entry.kind == FileKind::regular) {
    // Not every filesystem has hard links.
    const bool may_link = !is_source && !ends_an_install(entry) && relative_to(entry.host_path(), scratch().native());
    if (!may_link || ::link(entry.host_path().c_str(), path.c_str()) != 0) {
      write_new_file(path, *entry.open(), usual_mode(entry.mode), is_source ? std::optional(date) : std::nullopt);
    }
  }
}

void VenvFolder::write(Entries entries, Workspace& workspace) {
  // Python takes bytecode to be current while its source has the same size and the same date, in whole seconds. The
  // sources get a date in the past, so that any later edit changes it.
  const std::int64_t date = now_ns() / 1'000'000'000 - 2;
  contents::date_bytecode(entries, date);
  const auto last = std::ranges::stable_partition(entries, std::not_fn(ends_an_install));
  const std::set<std::string_view> folders = folders_of(entries);
  require_names_inside(entries, folders);

  const fs::path root = scratch() / "venv";
  const unsigned threads = threads_for_files_in(scratch(), workspace.jobs);
  make_folders(root, folders, threads);
  workspace.progress.bytes_to_pack += total_size(entries);
  for (const std::span<const Entry> group :
       {std::span<const Entry>(entries.begin(), last.begin()), {last.begin(), last.end()}}) {
    for_each_spread(group.size(), threads, [&](std::size_t i) {
      write_entry(group[i], root, date);
      workspace.progress.bytes_packed += group[i].size;
    });
  }
  check(path_);  // Somebody may have written there meanwhile.
  std::vector<std::string> names = names_in(root);
  std::ranges::stable_partition(names, std::not_fn(makes_an_environment));
  for (const std::string& name : names) {
    if (::rename((root / name).c_str(), (path_ / name).c_str()) != 0) {
      throw Error::system("write", path_ / name, errno);
    }
  }
}

}  // namespace cswbuild::exports
