#include "imagebuild/installed.h"

#include <algorithm>
#include <array>

#include "imagebuild/scaffolding.h"
#include "scanner/direct_url.h"
#include "scanner/listing.h"
#include "support/path.h"
#include "support/sha256.h"
#include "support/text.h"

namespace cswbuild::imagebuild {
namespace {

std::string under_prefix(std::string_view path) {
  std::string full;
  full.reserve(image_prefix.size() + 1 + path.size());
  full.append(image_prefix).append("/").append(path);
  return full;
}

/// Whether a file tells how the distribution was installed, and not what it is.
bool is_installers_note(const scanner::Distribution& distribution, std::string_view path) {
  static constexpr auto names = std::to_array<std::string_view>(
      {"RECORD", "INSTALLER", "REQUESTED", "direct_url.json", "uv_cache.json", "uv_build.json"});
  return parent_of(path) == distribution.info_path && std::ranges::count(names, name_of(path)) > 0;
}

/// A path on this machine, be it a folder, an archive or a repository, means nothing in the image.
bool is_remote(const scanner::DirectUrl& direct_url) {
  const auto parts = split_once(direct_url.url, "://");
  return parts && !to_lower(parts->first).ends_with("file");
}

/// The rows of a new RECORD. It is formatted only if its layer is packed.
class RecordDraft {
 public:
  explicit RecordDraft(const scanner::Distribution& distribution)
      : site_(parent_of(distribution.info_path)), path_(distribution.info_path + "/RECORD") {
    kept_.reserve(distribution.files.size());
  }

  /// A file that ships as it is on disk keeps its hash, so that an edit can still be told in the image.
  void keep(const TreeFile& file, const pyspec::RecordRow& row) {
    kept_.emplace_back(&file, &row);
    count(file.path, row);
  }

  void add(std::string path, std::string_view text) {
    added_.push_back({std::move(path), pyspec::record_hash(sha256(text)), text.size()});
    count(added_.back().path, added_.back());
  }

  Entry entry() && {
    Entry entry{.path = under_prefix(path_), .size = size_, .fingerprint = fingerprint_.with(path_)};
    entry.make_bytes = [draft = std::make_shared<const RecordDraft>(std::move(*this))] {
      return open_bytes(draft->text());
    };
    return entry;
  }

 private:
  void count(std::string_view path, const pyspec::RecordRow& row) {
    constexpr std::size_t hash_and_size = 58;
    fingerprint_ = fingerprint_.with(path).with(row.hash).with(row.size ? *row.size + 1 : 0);
    size_ += path.size() - std::min(path.size(), site_.size()) + hash_and_size;
  }

  [[nodiscard]] std::string text() const {
    std::vector<pyspec::RecordRow> rows = added_;
    rows.push_back({.path = path_});
    for (const auto& [file, row] : kept_) {
      const auto hash = pyspec::recorded_sha256(*row);
      rows.push_back({file->path, hash ? pyspec::record_hash(*hash) : row->hash, row->size});
    }
    for (pyspec::RecordRow& row : rows) {
      row.path = scanner::path_from(site_, row.path);
    }
    std::ranges::sort(rows, {}, &pyspec::RecordRow::path);
    return pyspec::format_record(rows);
  }

  std::string site_;
  std::string path_;  ///< Relative to the venv, as all paths here are until they are formatted.
  std::vector<std::pair<const TreeFile*, const pyspec::RecordRow*>> kept_;
  std::vector<pyspec::RecordRow> added_;
  Fingerprint fingerprint_ = Fingerprint::of("record-1");
  std::uint64_t size_ = 0;
};

/// An egg has no RECORD and gets none. pip's list of its files is in no fixed order, and names bytecode.
Entries egg_entries(const scanner::Environment& environment, const scanner::Distribution& egg,
                    const Rewrites& rewrites) {
  const std::string list_path = egg.info_path + "/installed-files.txt";
  Entries entries;
  std::string list;
  for (const scanner::OwnedFile& owned : egg.files) {
    const std::string& path = environment.files[owned.index].path;
    if (path != list_path && !is_installers_note(egg, path) && !is_host_scaffolding(environment, path)) {
      entries.push_back(relocated_entry(environment, owned.index, rewrites));
      list += scanner::path_from(egg.info_path, path) + "\n";
    }
  }
  if (find_file(environment.files, list_path) != nullptr) {
    entries.push_back(Entry::bytes(under_prefix(list_path), std::move(list)));
  }
  return entries;
}

}  // namespace

Entry relocated_entry(const scanner::Environment& environment, std::size_t index, const Rewrites& rewrites) {
  const TreeFile& file = environment.files[index];
  if (file.stat.kind == FileKind::symlink) {
    return Entry::symlink(under_prefix(file.path), file.link_target);
  }
  Entry entry = environment.entry(file, under_prefix(file.path));
  if (parent_of(file.path) == "bin") {
    entry.mode = 0755;  // uv makes every script executable, and pip only those that the wheel marks.
  }
  const auto text = rewrites.texts.find(index);
  if (text != rewrites.texts.end()) {
    return Entry::bytes(std::move(entry.path), text->second, entry.mode);
  }
  return entry;
}

Entries installed_entries(const scanner::Environment& environment, const scanner::Distribution& distribution,
                          const Rewrites& rewrites) {
  if (distribution.info_path.ends_with(".egg-info") || distribution.info_path.ends_with(".egg")) {
    return egg_entries(environment, distribution, rewrites);
  }
  Entries entries;
  entries.reserve(distribution.files.size() + 3);
  RecordDraft record(distribution);
  for (const scanner::OwnedFile& owned : distribution.files) {
    const TreeFile& file = environment.files[owned.index];
    if (is_installers_note(distribution, file.path) || is_host_scaffolding(environment, file.path)) {
      continue;
    }
    entries.push_back(relocated_entry(environment, owned.index, rewrites));
    if (const auto text = rewrites.texts.find(owned.index); text != rewrites.texts.end()) {
      record.add(file.path, text->second);
    } else {
      record.keep(file, owned.row);
    }
  }
  const auto add_note = [&](std::string_view name, std::string text) {
    const std::string path = join_path(distribution.info_path, name);
    record.add(path, text);
    entries.push_back(Entry::bytes(under_prefix(path), std::move(text)));
  };
  add_note("INSTALLER", "cswbuild\n");
  if (const auto url = rewrites.project_urls.find(distribution.name); url != rewrites.project_urls.end()) {
    add_note("direct_url.json", scanner::format_direct_url({.url = url->second, .editable = true}));
  } else if (distribution.direct_url && is_remote(*distribution.direct_url)) {
    add_note("direct_url.json", scanner::format_direct_url(*distribution.direct_url));
  }
  entries.push_back(std::move(record).entry());
  return entries;
}

}  // namespace cswbuild::imagebuild
