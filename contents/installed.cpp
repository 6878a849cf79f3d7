#include "contents/installed.h"

#include <algorithm>

#include "contents/record.h"
#include "contents/scaffolding.h"
#include "scanner/direct_url.h"
#include "support/fs/path.h"
#include "support/sha256.h"
#include "support/text/text.h"

namespace cswbuild::contents {
namespace {

/// Whether a file tells how the distribution was installed, and not what it is.
bool is_installers_note(std::string_view info_path, std::string_view path) {
  return parent_of(path) == info_path && (pyspec::is_installers_file(name_of(path)) || name_of(path) == "REPACKED");
}

/// A path on this machine, be it a folder, an archive or a repository, means nothing in the image.
bool is_remote(const scanner::DirectUrl& direct_url) {
  const auto parts = split_once(direct_url.url, "://");
  return parts && !to_lower(parts->first).ends_with("file");
}

/// uv makes every script executable, and pip only those that the wheel marks.
std::uint32_t installed_mode(std::string_view path, std::uint32_t mode) {
  return parent_of(path) == "bin" ? 0755 : mode;
}

/// One distribution's entries and their RECORD, be they of the venv or of a wheel. Paths are relative to the venv.
class Installation {
 public:
  Installation(const scanner::Environment& environment, const Rewrites& rewrites, const std::string& info_path,
               std::size_t file_count)
      : environment_(environment), rewrites_(rewrites), info_path_(info_path), record_(info_path, file_count) {
    entries_.reserve(file_count + 3);
  }

  void add(const scanner::OwnedFile& owned) {
    const TreeFile& file = environment_.files[owned.index];
    if (!ships(file.path)) {
      return;
    }
    entries_.push_back(relocated_entry(environment_, owned.index, rewrites_));
    if (const auto text = rewrites_.texts.find(owned.index); text != rewrites_.texts.end()) {
      record_text(file.path, text->second);
    } else {
      record_.keep(file, owned.row);
    }
  }

  void add(const std::string& path, const PlacedFile& file) {
    if (!ships(path)) {
      return;
    }
    const std::uint32_t mode = installed_mode(path, file.content.mode);
    Entry& entry = entries_.emplace_back(file.text ? Entry::bytes({}, *file.text) : file.content);
    entry.path = under_prefix(path);
    entry.mode = mode;
    if (file.text) {
      record_text(path, *file.text);
    } else {
      record_.add({path, file.row.hash, file.row.size});
    }
  }

  void add_note(std::string_view name, std::string text) {
    const std::string path = join_path(info_path_, name);
    record_text(path, text);
    entries_.push_back(Entry::bytes(under_prefix(path), std::move(text)));
  }

  Bundle finish() && {
    add_note("INSTALLER", "cswbuild\n");
    const auto record = std::make_shared<const Record>(std::move(record_));
    entries_.push_back(Record::entry_of(record));
    return {.entries = std::move(entries_), .records = {record}};
  }

 private:
  [[nodiscard]] bool ships(std::string_view path) const {
    return !is_installers_note(info_path_, path) && !is_host_scaffolding(environment_, path);
  }

  void record_text(const std::string& path, std::string_view text) {
    record_.add({path, pyspec::record_hash(sha256(text)), text.size()});
  }

  const scanner::Environment& environment_;
  const Rewrites& rewrites_;
  const std::string& info_path_;
  Record record_;
  Entries entries_;
};

/// An egg has no RECORD and gets none. pip's list of its files is in no fixed order, and names bytecode.
Entries egg_entries(const scanner::Environment& environment, const scanner::Distribution& egg,
                    const Rewrites& rewrites) {
  const std::string list_path = egg.info_path + "/installed-files.txt";
  Entries entries;
  std::string list;
  for (const scanner::OwnedFile& owned : egg.files) {
    const std::string& path = environment.files[owned.index].path;
    if (path != list_path && !is_installers_note(egg.info_path, path) && !is_host_scaffolding(environment, path)) {
      entries.push_back(relocated_entry(environment, owned.index, rewrites));
      list += path_from(egg.info_path, path) + "\n";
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
  const auto relocated = rewrites.relocated.find(index);
  Entry entry = relocated != rewrites.relocated.end() ? relocated->second
                                                      : environment.borrowed_entry(file, under_prefix(file.path));
  entry.mode = installed_mode(file.path, entry.mode);
  const auto text = rewrites.texts.find(index);
  if (text != rewrites.texts.end() && relocated == rewrites.relocated.end()) {
    return Entry::bytes(std::move(entry.path), text->second, entry.mode);
  }
  return entry;
}

Bundle installed_bundle(const scanner::Environment& environment, const scanner::Distribution& distribution,
                        const Rewrites& rewrites) {
  if (distribution.info_path.ends_with(".egg-info") || distribution.info_path.ends_with(".egg")) {
    return {.entries = egg_entries(environment, distribution, rewrites)};
  }
  Installation installation(environment, rewrites, distribution.info_path, distribution.files.size());
  for (const scanner::OwnedFile& owned : distribution.files) {
    installation.add(owned);
  }
  if (const auto url = rewrites.project_urls.find(distribution.name); url != rewrites.project_urls.end()) {
    installation.add_note("direct_url.json", scanner::format_direct_url({.url = url->second, .editable = true}));
  } else if (distribution.direct_url && is_remote(*distribution.direct_url)) {
    installation.add_note("direct_url.json", scanner::format_direct_url(*distribution.direct_url));
  }
  return std::move(installation).finish();
}

Bundle installed_bundle(const scanner::Environment& environment, const WheelInstall& wheel, const Rewrites& rewrites) {
  Installation installation(environment, rewrites, wheel.info_path, wheel.files.size());
  for (const auto& [path, file] : wheel.files) {
    installation.add(path, file);
  }
  for (const scanner::OwnedFile* owned : wheel.kept) {
    installation.add(*owned);
  }
  return std::move(installation).finish();
}

}  // namespace cswbuild::contents
