#include "contents/bytecode/bytecode.h"

#include <fmt/core.h>

#include "contents/entries.h"
#include "contents/prefix.h"
#include "pyspec/bytecode.h"
#include "support/fs/path.h"
#include "support/held.h"
#include "support/sha256.h"
#include "support/threads/parallel.h"

namespace cswbuild::contents {
namespace {

constexpr std::uint64_t source_size_limit = 64 * MiB;

bool is_module_path(std::string_view path) {
  return path.ends_with(".py") && name_of(path) != ".py" && relative_to(parent_of(path), image_prefix) != "bin";
}

/// The file whose bytes Python finds at this entry's path, if they are a module's source.
const Entry* module_source(const Entry& entry, const Entries& layer) {
  if (!is_module_path(entry.path)) {
    return nullptr;
  }
  const Entry* source = &entry;
  if (entry.kind == FileKind::symlink) {
    const std::string target = join_path("/" + std::string(parent_of(entry.path)), entry.link_target).substr(1);
    source = find_entry(layer, target);
  }
  return source != nullptr && source->kind == FileKind::regular && source->size <= source_size_limit ? source : nullptr;
}

std::string read_source(const Entry& source) { return read_all(*source.open(), source_size_limit, source.path); }

/// Whether Python itself would take this header as current.
bool header_matches(const pyspec::PycHeader& header, const Entry& source, const scanner::Interpreter& interpreter) {
  if (header.magic != interpreter.magic) {
    return false;
  }
  if (header.hash_based) {
    return header.source_hash == pyspec::pyc_source_hash(read_source(source), header.magic, interpreter.target.python);
  }
  return header.source_size == static_cast<std::uint32_t>(source.size) &&
         header.source_mtime == static_cast<std::uint32_t>(source.host_stat.mtime_ns / 1'000'000'000);
}

}  // namespace

Bytecode::Bytecode(const scanner::Environment& environment, const scanner::Interpreter& interpreter, std::int64_t epoch,
                   Workspace& workspace)
    : environment_(environment),
      interpreter_(interpreter),
      epoch_(epoch),
      workspace_(workspace),
      fingerprint_(
          Fingerprint::of(interpreter.cache_tag).with(interpreter.magic).with(interpreter.target.python_patch)),
      rows_(environment.files.size()),
      compiler_(interpreter.executable),
      code_cache_(workspace.cache) {
  for (const scanner::Distribution& distribution : environment.distributions) {
    for (const scanner::OwnedFile& file : distribution.files) {
      rows_[file.index] = &file.row;
    }
  }
}

std::string Bytecode::pyc_path(std::string_view source_path) const {
  const std::string_view name = name_of(source_path);
  return fmt::format("{}__pycache__/{}.{}.pyc", source_path.substr(0, source_path.size() - name.size()),
                     name.substr(0, name.rfind('.')), interpreter_.cache_tag);
}

const TreeFile* Bytecode::venv_file(std::string_view host_path) const {
  const auto path = relative_to(host_path, environment_.root.native());
  return path ? find_file(environment_.files, *path) : nullptr;
}

/// Whether a source is as its installer left it.
bool Bytecode::is_original(const Entry& source) {
  const TreeFile* file = venv_file(source.host_path);
  if (file == nullptr) {
    return relative_to(source.host_path, interpreter_.stdlib.native()).has_value();
  }
  const pyspec::RecordRow* row = rows_[environment_.index_of(*file)];
  return row != nullptr && pyspec::recorded_sha256(*row) == workspace_.memo.sha256_of(source);
}

/// A header holds only a size and a whole second, so an edit can hide behind one that matches. This is the `.pyc` of
/// a source where that cannot be so: it was written after the source's last change of any kind, or the source has
/// never been edited.
std::optional<Entry> Bytecode::trusted_pyc(const Entry& source) {
  if (source.host_path.empty()) {
    return std::nullopt;
  }
  std::string path = pyc_path(source.host_path);
  std::optional<FileStat> pyc;
  if (!relative_to(path, environment_.root.native())) {
    pyc = stat_path(path);
  } else if (const TreeFile* listed = venv_file(path)) {
    pyc = listed->stat;
  }
  // An older one may be of an edit that was undone within the second.
  if (!pyc || pyc->kind != FileKind::regular || pyc->mtime_ns < source.host_stat.mtime_ns) {
    return std::nullopt;
  }
  const FileStat& written = source.host_stat;
  const bool written_after = written.ctime_ns == written.mtime_ns && pyc->mtime_ns > written.ctime_ns;
  return written_after || is_original(source) ? std::optional(Entry::file({}, std::move(path), *pyc)) : std::nullopt;
}

std::optional<std::string> Bytecode::installed_code(const Entry& source, const std::string& filename) {
  const std::optional<Entry> trusted = trusted_pyc(source);
  if (!trusted) {
    return std::nullopt;
  }
  try {
    const std::string pyc = read_all(*trusted->open(), pyspec::bytecode_size_limit, trusted->host_path);
    const auto header = pyspec::PycHeader::parse(pyc);
    if (!header || !header_matches(*header, source, interpreter_)) {
      return std::nullopt;
    }
    return pyspec::canonical_code(std::string_view(pyc).substr(pyspec::pyc_header_size), filename,
                                  interpreter_.target.python);
  } catch (const Error&) {
    return std::nullopt;  // Unreadable, damaged or just replaced: the source is the truth.
  }
}

std::string Bytecode::compiled_code(const Entry& source) {
  const Fingerprint key = fingerprint_.with(program_salt()).with(workspace_.memo.sha256_of(source));
  if (auto code = code_cache_.find(key)) {
    return std::move(*code);
  }
  std::string code = compiler_.compile(read_source(source));
  code_cache_.add(key, code);
  return code;
}

std::unique_ptr<Reader> Bytecode::open_pyc(const Entry& source, const std::string& filename) {
  std::optional<std::string> code = installed_code(source, filename);
  if (!code) {
    const std::string compiled = compiled_code(source);
    if (compiled.empty()) {
      return nullptr;
    }
    code = pyspec::canonical_code(compiled, filename, interpreter_.target.python);
  }
  const std::uint64_t source_size = source.host_path.empty() ? held(source.open()->size()) : source.size;
  return open_bytes(pyspec::timestamp_pyc_header(interpreter_.magic, epoch_, source_size) + *code);
}

Entries Bytecode::add_to(const Entries& entries) {
  Entries all = entries;
  for (const Entry& entry : entries) {
    if (const Entry* source = module_source(entry, entries)) {
      all.push_back({.path = pyc_path(entry.path),
                     .size = source->size,
                     .fingerprint = fingerprint_.with(source->fingerprint).with(entry.path).with(epoch_),
                     .make_bytes = [this, source, &entry] { return open_pyc(*source, "/" + entry.path); }});
    }
  }
  const auto derived = all.begin() + std::ssize(entries);
  std::ranges::sort(derived, all.end(), {}, &Entry::path);
  std::ranges::inplace_merge(all, derived, {}, &Entry::path);
  return all;
}

std::uint64_t Bytecode::size_with_bytecode(const Entries& entries) {
  std::uint64_t size = 0;
  for (const Entry& entry : entries) {
    size += is_module_path(entry.path) ? entry.size * 5 / 2 : entry.size;
  }
  return size;
}

void Bytecode::prepare(const std::vector<const Entries*>& layers) {
  std::vector<const Entry*> sources;
  for (const Entries* layer : layers) {
    for (const Entry& entry : *layer) {
      sources.push_back(module_source(entry, *layer));
    }
  }
  parallel_for(sources.size(), workspace_.jobs, [&](std::size_t i) {
    if (sources[i] != nullptr && trusted_pyc(*sources[i])) {
      sources[i] = nullptr;
    }
  });
  std::erase(sources, nullptr);

  workspace_.progress.sources_to_compile += sources.size();
  parallel_for(sources.size(), workspace_.jobs, [&](std::size_t i) {
    compiled_code(*sources[i]);
    ++workspace_.progress.sources_compiled;
  });
  save();
}

}  // namespace cswbuild::contents
