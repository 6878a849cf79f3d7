#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "contents/bytecode/code_cache.h"
#include "contents/bytecode/compiler.h"
#include "contents/bytecode/provenance.h"
#include "scanner/interpreter.h"
#include "support/workspace.h"

namespace cswbuild::contents {

/// Adds bytecode to entries. This one adds none, which suits those that were taken from a finished image or snapshot.
class BytecodeSupply {
 public:
  BytecodeSupply() = default;
  BytecodeSupply(const BytecodeSupply&) = delete;
  BytecodeSupply& operator=(const BytecodeSupply&) = delete;
  virtual ~BytecodeSupply() = default;

  /// Stands for all that decides the bytecode, other than the sources.
  [[nodiscard]] virtual Fingerprint fingerprint() const { return {}; }

  /// The bytecode of these entries, sorted. The result points into `entries`, and into this object.
  virtual Entries of(const Entries& /*entries*/) { return {}; }

  /// The same, with the entries themselves.
  Entries add_to(const Entries& entries);

  /// Compiles, on all cores, the sources that are sure to need it. Opening an entry would do so on one.
  virtual void prepare(const std::vector<const Entries*>& /*layers*/) {}

  /// Keeps what was compiled for later runs.
  virtual void save() {}
};

/// The source among `sorted` that the entry at `path` is the bytecode of, or null.
const Entry* source_of_bytecode(std::string_view path, const Entries& sorted);

/// `bytecode` with a header that makes it valid for a source of this size and date. With no date, it is valid for any
/// source, which suits files that never change and have no fixed date.
Entry with_source_date(Entry bytecode, std::uint64_t source_size, std::optional<std::int64_t> date);

/// The same for all the bytecode among `sorted`.
void date_bytecode(Entries& sorted, std::optional<std::int64_t> date);

/// Removes the bytecode of sources that have been `rewritten`. It still has the other text, and Python would not
/// notice.
void drop_bytecode_of(const std::set<std::string>& rewritten, Entries& sorted);

/// Removes the bytecode of sources that have been taken out of `sorted`.
void drop_bytecode_without_source(Entries& sorted);

/// Gives every Python source a `.pyc` that is valid in the image and depends on that source and its path alone.
/// The code comes from the `.pyc` on disk where that is the installer's own, and from the interpreter otherwise;
/// either way it is made canonical. Safe to share between threads.
class Bytecode final : public BytecodeSupply {
 public:
  Bytecode(const scanner::Environment& environment, const scanner::Interpreter& interpreter, std::int64_t epoch,
           Workspace& workspace);

  [[nodiscard]] Fingerprint fingerprint() const override { return fingerprint_; }
  Entries of(const Entries& entries) override;
  void prepare(const std::vector<const Entries*>& layers) override;
  void save() override { code_cache_.save(); }

  /// A guess, for progress.
  static std::uint64_t size_with_bytecode(const Entries& entries);

 private:
  [[nodiscard]] std::string pyc_path(std::string_view source_path) const;
  std::optional<Entry> trusted_pyc(const Entry& source);
  std::optional<std::string> installed_code(const Entry& source, const std::string& filename);
  std::string compiled_code(const Entry& source);
  std::unique_ptr<Reader> open_pyc(const Entry& source, const std::string& filename);

  fs::path venv_;
  const scanner::Interpreter& interpreter_;
  std::int64_t epoch_;
  Workspace& workspace_;
  Fingerprint fingerprint_;
  Provenance provenance_;
  Compiler compiler_;
  CodeCache code_cache_;
};

}  // namespace cswbuild::contents
