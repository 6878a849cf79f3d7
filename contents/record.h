#pragma once

#include <map>
#include <memory>

#include "contents/contents.h"

namespace cswbuild::contents {

/// What RECORD is to say of a file in place of its hash and size. Unset for a file that it is not to list.
using RowChange = std::optional<pyspec::RecordRow>;

/// By the files' paths in the venv.
using RowChanges = std::map<std::string, RowChange, std::less<>>;

/// The rows of the RECORD that ships for one distribution. They are formatted only if its layer is packed. Paths are
/// relative to the venv until then.
class Record {
 public:
  Record(const std::string& info_path, std::size_t file_count);

  /// A file that ships as it is on disk keeps its hash, so that an edit can still be told in the image. Both arguments
  /// must outlive the record.
  void keep(const TreeFile& file, const pyspec::RecordRow& row) { kept_.emplace_back(&file, &row); }

  void add(pyspec::RecordRow row) { added_.push_back(std::move(row)); }

  /// Null if it lists none of these files.
  [[nodiscard]] std::shared_ptr<const Record> with(const RowChanges& changes) const;

  static Entry entry_of(const std::shared_ptr<const Record>& record);

 private:
  [[nodiscard]] std::string text() const;

  std::string site_;
  std::string path_;
  std::vector<std::pair<const TreeFile*, const pyspec::RecordRow*>> kept_;
  std::vector<pyspec::RecordRow> added_;
};

/// Makes each RECORD among the bundles agree with files that were replaced or left out after it was drafted.
void amend_records(std::vector<Bundle>& bundles, const RowChanges& changes);

}  // namespace cswbuild::contents
