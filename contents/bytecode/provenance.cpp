#include "contents/bytecode/provenance.h"

#include <sys/stat.h>

#include <algorithm>
#include <chrono>

#include "support/fs/path.h"

namespace cswbuild::contents {
namespace {

/// pip writes a wheel's files, compiles them, and then writes these two. `restore` keeps to that order. Other
/// installers compile later or never.
std::optional<std::int64_t> when_pip_finished(const scanner::Environment& environment,
                                              const scanner::Distribution& distribution) {
  const TreeFile* installer = find_file(environment.files, distribution.info_path + "/INSTALLER");
  const TreeFile* record = find_file(environment.files, distribution.info_path + "/RECORD");
  if ((distribution.installer != "pip" && distribution.installer != "cswbuild") || installer == nullptr ||
      record == nullptr) {
    return std::nullopt;
  }
  return std::min(installer->stat.mtime_ns, record->stat.mtime_ns);
}

}  // namespace

Provenance::Provenance(const scanner::Environment& environment, const scanner::Interpreter& interpreter, Memo& memo)
    : environment_(environment),
      interpreter_(interpreter),
      memo_(memo),
      executable_(stat_path(interpreter.executable).value_or(FileStat())),
      origins_(environment.files.size()) {
  for (const scanner::Distribution& distribution : environment.distributions) {
    if (const auto finished = when_pip_finished(environment, distribution)) {
      for (const scanner::OwnedFile& file : distribution.files) {
        origins_[file.index] = {&file.row, *finished};
      }
    }
  }
}

const TreeFile* Provenance::venv_file(std::string_view host_path) const {
  const auto path = relative_to(host_path, environment_.root.native());
  return path ? find_file(environment_.files, *path) : nullptr;
}

/// The standard library has no RECORD. What was there soon after the interpreter came counts as its own.
bool Provenance::came_with_python(const Entry& source, const FileStat& pyc) const {
  constexpr std::chrono::nanoseconds installing = std::chrono::minutes(10);
  return std::max(source.host_stat().ctime_ns, pyc.mtime_ns) < executable_.ctime_ns + installing.count() &&
         !may_have_made_up_times(source.host_path(), source.host_stat());
}

/// One that is older than the interpreter is another compiler's.
bool Provenance::came_from_pip(const Entry& source, const TreeFile& file, const FileStat& pyc) {
  const SourceOfCode& origin = origins_[environment_.index_of(file)];
  return pyc.mtime_ns < origin.finished_ns && pyc.mtime_ns > executable_.mtime_ns &&
         pyspec::recorded_sha256(*origin.row) == memo_.sha256_of(source);
}

std::optional<Entry> Provenance::installers_pyc(const Entry& source, std::string pyc_path) {
  const TreeFile* file = venv_file(source.host_path());
  const bool may_have_one = file != nullptr ? origins_[environment_.index_of(*file)].row != nullptr
                                            : relative_to(source.host_path(), interpreter_.stdlib.native()).has_value();
  // Cached attributes will do: if they are stale, reading the file fails, and the source is compiled.
  struct stat raw{};
  if (!may_have_one || ::stat(pyc_path.c_str(), &raw) != 0) {
    return std::nullopt;
  }
  const FileStat pyc = FileStat::from(raw);
  if (pyc.kind != FileKind::regular || pyc.mtime_ns < source.host_stat().mtime_ns ||
      !(file != nullptr ? came_from_pip(source, *file, pyc) : came_with_python(source, pyc))) {
    return std::nullopt;
  }
  return Entry::file({}, std::move(pyc_path), pyc);
}

}  // namespace cswbuild::contents
