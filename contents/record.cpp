#include "contents/record.h"

#include <algorithm>

#include "support/fs/path.h"

namespace cswbuild::contents {

Record::Record(const std::string& info_path, std::size_t file_count)
    : site_(parent_of(info_path)), path_(info_path + "/RECORD") {
  kept_.reserve(file_count);
}

std::shared_ptr<const Record> Record::with(const RowChanges& changes) const {
  std::vector<std::string> changed;
  for (const auto& [file, row] : kept_) {
    if (changes.contains(file->path)) {
      changed.push_back(file->path);
    }
  }
  for (const pyspec::RecordRow& row : added_) {
    if (changes.contains(row.path)) {
      changed.push_back(row.path);
    }
  }
  if (changed.empty()) {
    return nullptr;
  }
  const auto amended = std::make_shared<Record>(*this);
  std::erase_if(amended->kept_, [&](const auto& kept) { return changes.contains(kept.first->path); });
  std::erase_if(amended->added_, [&](const pyspec::RecordRow& row) { return changes.contains(row.path); });
  for (const std::string& path : changed) {
    if (const RowChange& row = changes.at(path)) {
      amended->add({path, row->hash, row->size});
    }
  }
  return amended;
}

Entry Record::entry_of(const std::shared_ptr<const Record>& record) {
  Entry entry{.path = under_prefix(record->path_), .fingerprint = Fingerprint::of(record->path_)};
  const auto count = [&](std::string_view path, const pyspec::RecordRow& row) {
    constexpr std::size_t hash_and_size = 58;
    entry.fingerprint = entry.fingerprint.with(path).with(row.hash).with(row.size ? *row.size + 1 : 0);
    entry.size += path.size() - std::min(path.size(), record->site_.size()) + hash_and_size;
  };
  std::ranges::for_each(record->kept_, [&](const auto& kept) { count(kept.first->path, *kept.second); });
  std::ranges::for_each(record->added_, [&](const pyspec::RecordRow& row) { count(row.path, row); });
  entry.source = [record] { return open_bytes(record->text()); };
  return entry;
}

std::string Record::text() const {
  std::vector<pyspec::RecordRow> rows = added_;
  rows.push_back({.path = path_});
  for (const auto& [file, row] : kept_) {
    rows.push_back({file->path, row->hash, row->size});
  }
  for (pyspec::RecordRow& row : rows) {
    row.path = path_from(site_, row.path);
    if (const auto hash = pyspec::recorded_sha256(row)) {
      row.hash = pyspec::record_hash(*hash);
    }
  }
  std::ranges::sort(rows, {}, &pyspec::RecordRow::path);
  return pyspec::format_record(rows);
}

void amend_records(std::vector<Bundle>& bundles, const RowChanges& changes) {
  if (changes.empty()) {
    return;
  }
  for (Bundle& bundle : bundles) {
    for (std::shared_ptr<const Record>& record : bundle.records) {
      if (auto amended = record->with(changes)) {
        record = std::move(amended);
        const Entry entry = Record::entry_of(record);
        std::ranges::replace(bundle.entries, entry.path, entry, &Entry::path);
      }
    }
  }
}

}  // namespace cswbuild::contents
