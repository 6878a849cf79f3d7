#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "contents/bytecode/code_cache.h"
#include "contents/bytecode/compiler.h"
#include "contents/bytecode/provenance.h"
#include "scanner/interpreter.h"
#include "support/workspace.h"

namespace cswbuild::contents {

/// Gives every Python source a `.pyc` that is valid in the image and depends on that source and its path alone.
/// The code comes from the `.pyc` on disk where that is the installer's own, and from the interpreter otherwise;
/// either way it is made canonical. Safe to share between threads.
class Bytecode {
 public:
  Bytecode(const scanner::Environment& environment, const scanner::Interpreter& interpreter, std::int64_t epoch,
           Workspace& workspace);

  /// Stands for all that decides the bytecode, other than the sources.
  [[nodiscard]] Fingerprint fingerprint() const { return fingerprint_; }

  /// The bytecode of these entries, sorted. The result points into `entries`, and into this object.
  Entries of(const Entries& entries);

  /// The same, with the entries themselves.
  Entries add_to(const Entries& entries);

  /// A guess, for progress.
  static std::uint64_t size_with_bytecode(const Entries& entries);

  /// Compiles, on all cores, the sources that are sure to need it. Opening an entry would do so on one.
  void prepare(const std::vector<const Entries*>& layers);

  /// Keeps what was compiled for later runs.
  void save() { code_cache_.save(); }

 private:
  [[nodiscard]] std::string pyc_path(std::string_view source_path) const;
  std::optional<Entry> trusted_pyc(const Entry& source);
  std::optional<std::string> installed_code(const Entry& source, const std::string& filename);
  std::string compiled_code(const Entry& source);
  std::unique_ptr<Reader> open_pyc(const Entry& source, const std::string& filename);

  const scanner::Interpreter& interpreter_;
  std::int64_t epoch_;
  Workspace& workspace_;
  Fingerprint fingerprint_;
  Provenance provenance_;
  Compiler compiler_;
  CodeCache code_cache_;
};

}  // namespace cswbuild::contents
