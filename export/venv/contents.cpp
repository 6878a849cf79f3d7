#include "export/venv/contents.h"

#include <fmt/core.h>

#include <algorithm>

#include "contents/bytecode/bytecode.h"
#include "contents/entries.h"
#include "contents/scaffolding.h"
#include "export/venv/inherited.h"
#include "export/venv/new_path.h"
#include "scanner/pyvenv.h"
#include "support/lookup.h"
#include "support/text/text.h"
#include "support/threads/parallel.h"

namespace cswbuild::exports {
namespace {

/// It differs from the usual one for a free-threaded Python, and where `lib64` is a real folder.
std::string own_site_folder(const ShippedFiles& shipped) {
  for (const std::string& folder : scanner::possible_site_folders(shipped.python)) {
    if (contents::has_path(shipped.entries, contents::under_prefix(folder))) {
      return folder;
    }
  }
  return fmt::format("lib/python{}/site-packages", shipped.python.text());
}

/// Added programs and libraries work only at the places that they have on a worker.
void drop_what_only_workers_need(ShippedFiles& shipped, const std::string& site) {
  const contents::PrefixLayout layout{shipped.python, shipped.has_own_python ? "bin/python" : "", site, {site}};
  Entries scaffolding =
      contents::python_scaffolding(layout, {.executable = "/python", .site_folder = contents::under_prefix(site)});
  contents::sort_without_repeats(scaffolding);
  std::erase_if(shipped.entries, [&](const Entry& entry) {
    const std::string_view path = contents::without_prefix(entry.path);
    const bool is_added_binary = relative_to(path, "added/root") || relative_to(path, "added/libraries") ||
                                 contains(entry.link_target(), "/added/root/");
    const bool is_link_to_added_file =
        relative_to(path, "added/home-links") ||
        (relative_to(path, "added/files") && contains(entry.link_target(), "/added/home/"));
    return path.empty() || is_added_binary || is_link_to_added_file ||
           contents::find_entry(scaffolding, entry.path) != nullptr;
  });
}

/// Layers list the folders above their files. Those must not outlast the files that are moved or dropped here.
void drop_implied_folders(Entries& sorted) {
  std::set<std::string> implied;
  for (const Entry& entry : sorted) {
    if (entry.kind == FileKind::directory && !contents::entries_starting(sorted, entry.path + "/").empty()) {
      implied.insert(entry.path);
    }
  }
  std::erase_if(sorted, [&](const Entry& entry) { return implied.contains(entry.path); });
}

/// What `RECORD` is to say of each file that has changed, by the file's entry.
using NewRows = std::map<std::string, pyspec::RecordRow>;

/// The entries' paths of the console scripts that a package declares.
std::set<std::string> declared_scripts(std::string_view info, const Entries& sorted) {
  std::set<std::string> paths;
  const Entry* file = contents::find_entry(sorted, join_path(info, "entry_points.txt"));
  if (file != nullptr && file->kind == FileKind::regular) {
    for (const pyspec::EntryPoint& entry_point :
         pyspec::parse_entry_points(read_all(*file->open(), pyspec::record_size_limit, file->path))) {
      paths.insert(contents::under_prefix("bin/" + entry_point.name));
    }
  }
  return paths;
}

/// The row of a hand edit stays, and so goes on showing the edit. A console script that the last build did not write
/// afresh gets no hash, so that the next build keeps its text too.
void amend_record(Entry& record, const VenvContents& venv, const NewRows& new_rows,
                  const std::set<std::string>& edited) {
  const std::string_view info = parent_of(record.path);
  const std::set<std::string> scripts = declared_scripts(info, venv.entries);
  std::vector<pyspec::RecordRow> rows =
      pyspec::parse_record(read_all(*record.open(), pyspec::record_size_limit, record.path));
  bool has_changed = false;
  for (pyspec::RecordRow& row : rows) {
    const std::string path = join_path(parent_of(info), row.path);
    if (const auto* changed = value_at(new_rows, path); changed != nullptr && !edited.contains(row.path)) {
      const bool keeps_its_text = scripts.contains(path) && venv.relocated.contains(path);
      row = {row.path, keeps_its_text ? "" : changed->hash, changed->size};
      has_changed = true;
    }
  }
  if (has_changed) {
    record = Entry::bytes(record.path, pyspec::format_record(rows));
  }
}

/// conda's packages have a `RECORD` too, which is one of their files like any other.
bool is_record_to_amend(const Entry& entry, const Entries& sorted, bool is_in_conda_prefix) {
  if (entry.kind != FileKind::regular || !entry.path.ends_with(".dist-info/RECORD")) {
    return false;
  }
  const Entry* installer = contents::find_entry(sorted, join_path(parent_of(entry.path), "INSTALLER"));
  return !is_in_conda_prefix || (installer != nullptr && installer->kind == FileKind::regular &&
                                 read_some(*installer->open(), KiB) == "cswbuild\n");
}

}  // namespace

VenvContents contents_at(const std::string& root, ShippedFiles shipped, Workspace& workspace) {
  VenvContents venv{.site_folder = own_site_folder(shipped)};
  drop_implied_folders(shipped.entries);
  drop_what_only_workers_need(shipped, venv.site_folder);
  const InheritedFolders inherited(shipped, venv.site_folder);
  const NewPath new_path(root, shipped.spelt_root, inherited.folders());

  Entries& entries = shipped.entries;
  std::erase_if(entries, [&](const Entry& entry) { return inherited.is_left_behind(entry); });
  std::ranges::stable_partition(entries, [&](const Entry& entry) { return !inherited.holds(entry); });
  std::vector<std::optional<Rewritten>> rewritten(entries.size());
  parallel_for(entries.size(), workspace.jobs, [&](std::size_t i) {
    const bool is_in_conda_prefix = shipped.has_own_python || inherited.holds(entries[i]);
    entries[i].path = inherited.path_in_venv(entries[i].path);
    rewritten[i] = new_path.rewrite(entries[i], is_in_conda_prefix, workspace.memo);
  });
  NewRows rows;
  std::set<std::string> changed;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (auto& file = rewritten[i]) {
      entries[i] = std::move(file->entry);
      changed.insert(entries[i].path);
      rows.emplace(entries[i].path, std::move(file->row));
      if (file->names_root) {
        venv.relocated.insert(entries[i].path);
      }
    }
  }
  contents::sort_without_repeats(entries);  // The venv's own come first, and so stay.
  contents::drop_bytecode_of(changed, entries);
  contents::drop_bytecode_without_source(entries);
  venv.entries = std::move(entries);
  for (Entry& entry : venv.entries) {
    if (is_record_to_amend(entry, venv.entries, shipped.has_own_python)) {
      amend_record(entry, venv, rows, shipped.edited);
    }
  }
  return venv;
}

}  // namespace cswbuild::exports
