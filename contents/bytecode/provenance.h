#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scanner/interpreter.h"

namespace cswbuild::contents {

/// Tells the bytecode that an installer compiled from that which anything else did. A `.pyc` does not say what options
/// made it, and its header knows its source only by a size and a whole second. Safe to share between threads.
class Provenance {
 public:
  Provenance(const scanner::Environment& environment, const scanner::Interpreter& interpreter, Memo& memo);

  /// The `.pyc` at `pyc_path` on this machine, if it was written as `source` was installed, and that is unedited.
  std::optional<Entry> installers_pyc(const Entry& source, std::string pyc_path);

 private:
  /// How pip installed a file.
  struct SourceOfCode {
    const pyspec::RecordRow* row = nullptr;
    std::int64_t finished_ns = 0;
  };

  [[nodiscard]] const TreeFile* venv_file(std::string_view host_path) const;
  [[nodiscard]] bool came_with_python(const Entry& source, const FileStat& pyc) const;
  bool came_from_pip(const Entry& source, const TreeFile& file, const FileStat& pyc);

  const scanner::Environment& environment_;
  const scanner::Interpreter& interpreter_;
  Memo& memo_;
  FileStat executable_;
  std::vector<SourceOfCode> origins_;  ///< For each of the venv's files.
};

}  // namespace cswbuild::contents
