#include "contents/bytecode/bytecode.h"

#include <fmt/core.h>

#include <climits>

#include "contents/entries.h"
#include "contents/prefix.h"
#include "pyspec/bytecode.h"
#include "support/fs/path.h"
#include "support/held.h"
#include "support/threads/latency.h"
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
  const Entry* source = entry.kind == FileKind::symlink ? find_entry(layer, target_of(entry)) : &entry;
  return source != nullptr && source->kind == FileKind::regular && source->size <= source_size_limit ? source : nullptr;
}

std::string read_source(const Entry& source, Memo& memo) {
  return read_all(*memo.open_hashing(source), source_size_limit, source.path);
}

/// Whether Python itself would take this header as current.
bool header_matches(const pyspec::PycHeader& header, const Entry& source, const scanner::Interpreter& interpreter,
                    Memo& memo) {
  if (header.magic != interpreter.magic) {
    return false;
  }
  if (header.hash_based) {
    return header.source_hash ==
           pyspec::pyc_source_hash(read_source(source, memo), header.magic, interpreter.target.python);
  }
  return header.source_size == static_cast<std::uint32_t>(source.size) &&
         header.source_mtime == static_cast<std::uint32_t>(source.host_stat().mtime_ns / 1'000'000'000);
}

void drop_bytecode_if(Entries& sorted, const std::function<bool(const Entry* source)>& is_stale) {
  std::set<std::string> stale;
  for (const Entry& entry : sorted) {
    if (entry.path.ends_with(".pyc") && name_of(parent_of(entry.path)) == "__pycache__" &&
        is_stale(source_of_bytecode(entry.path, sorted))) {
      stale.insert(entry.path);
    }
  }
  std::erase_if(sorted, [&](const Entry& entry) { return stale.contains(entry.path); });
}

}  // namespace

const Entry* source_of_bytecode(std::string_view path, const Entries& sorted) {
  if (!path.ends_with(".pyc") || name_of(parent_of(path)) != "__pycache__") {
    return nullptr;
  }
  const std::string_view name = name_of(path);
  const std::string_view stem = name.substr(0, name.rfind('.', name.rfind('.') - 1));
  const Entry* named = find_entry(sorted, fmt::format("{}/{}.py", parent_of(parent_of(path)), stem));
  return named != nullptr ? module_source(*named, sorted) : nullptr;
}

Entry with_source_date(Entry bytecode, std::uint64_t source_size, std::optional<std::int64_t> date) {
  const auto open = [original = bytecode, source_size, date]() -> std::unique_ptr<Reader> {
    const auto reader = original.open();
    if (!reader) {
      return nullptr;
    }
    std::string pyc = read_all(*reader, pyspec::bytecode_size_limit, original.path);
    if (const auto header = pyspec::PycHeader::parse(pyc)) {
      pyc.replace(0, pyspec::pyc_header_size,
                  date ? pyspec::timestamp_pyc_header(header->magic, *date, source_size)
                       : pyspec::unchecked_pyc_header(header->magic));
    }
    return open_bytes(std::move(pyc));
  };
  bytecode.fingerprint = bytecode.fingerprint.with(static_cast<std::uint64_t>(date.value_or(-1))).with(source_size);
  bytecode.source = open;
  return bytecode;
}

void date_bytecode(Entries& sorted, std::optional<std::int64_t> date) {
  for (Entry& entry : sorted) {
    if (const Entry* source = entry.kind == FileKind::regular ? source_of_bytecode(entry.path, sorted) : nullptr) {
      entry = with_source_date(entry, source->size, date);
    }
  }
}

void drop_bytecode_of(const std::set<std::string>& rewritten, Entries& sorted) {
  drop_bytecode_if(sorted, [&](const Entry* source) { return source != nullptr && rewritten.contains(source->path); });
}

void drop_bytecode_without_source(Entries& sorted) {
  drop_bytecode_if(sorted, [](const Entry* source) { return source == nullptr; });
}

Bytecode::Bytecode(const scanner::Environment& environment, const scanner::Interpreter& interpreter, std::int64_t epoch,
                   Workspace& workspace)
    : venv_(environment.root),
      interpreter_(interpreter),
      epoch_(epoch),
      workspace_(workspace),
      fingerprint_(
          Fingerprint::of(interpreter.cache_tag).with(interpreter.magic).with(interpreter.target.python_patch)),
      provenance_(environment, interpreter, workspace.memo),
      compiler_(interpreter.executable, workspace.jobs),
      code_cache_(workspace.cache, workspace.cache_limit / 2) {}

std::string Bytecode::pyc_path(std::string_view source_path) const {
  const std::string_view name = name_of(source_path);
  return fmt::format("{}__pycache__/{}.{}.pyc", source_path.substr(0, source_path.size() - name.size()),
                     name.substr(0, name.rfind('.')), interpreter_.cache_tag);
}

std::optional<Entry> Bytecode::trusted_pyc(const Entry& source) {
  return source.is_on_disk() ? provenance_.installers_pyc(source, pyc_path(source.host_path())) : std::nullopt;
}

std::optional<std::string> Bytecode::installed_code(const Entry& source, const std::string& filename) {
  const std::optional<Entry> trusted = trusted_pyc(source);
  if (!trusted) {
    return std::nullopt;
  }
  try {
    const std::string pyc = read_all(*trusted->open(), pyspec::bytecode_size_limit, trusted->host_path());
    const auto header = pyspec::PycHeader::parse(pyc);
    if (!header || !header_matches(*header, source, interpreter_, workspace_.memo)) {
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
  std::string code =
      compiler_.compile(read_source(source, workspace_.memo), source.is_on_disk() ? source.host_path() : source.path);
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
  const std::uint64_t source_size = source.is_on_disk() ? source.size : held(source.open()->size());
  return open_bytes(pyspec::timestamp_pyc_header(interpreter_.magic, epoch_, source_size) + *code);
}

Entries Bytecode::of(const Entries& entries) {
  Entries derived;
  for (const Entry& entry : entries) {
    const Entry* source = module_source(entry, entries);
    if (std::string path = source != nullptr ? pyc_path(entry.path) : "";
        !path.empty() && name_of(path).size() <= NAME_MAX) {
      derived.push_back({.path = std::move(path),
                         .size = source->size,
                         .fingerprint = fingerprint_.with(source->fingerprint).with(entry.path).with(epoch_),
                         .source = [this, source, &entry] { return open_pyc(*source, "/" + entry.path); }});
    }
  }
  std::ranges::sort(derived, {}, &Entry::path);
  return derived;
}

Entries BytecodeSupply::add_to(const Entries& entries) {
  Entries all = entries;
  append(all, of(entries));
  std::ranges::inplace_merge(all, all.begin() + std::ssize(entries), {}, &Entry::path);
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
  const unsigned threads = threads_for_files_in(venv_, workspace_.jobs);
  for_each_spread(sources.size(), threads, [&](std::size_t i) {
    if (sources[i] != nullptr && trusted_pyc(*sources[i])) {
      sources[i] = nullptr;
    }
  });
  std::erase(sources, nullptr);

  workspace_.progress.sources_to_compile += sources.size();
  parallel_for(sources.size(), threads, [&](std::size_t i) {
    compiled_code(*sources[i]);
    ++workspace_.progress.sources_compiled;
  });
  save();
}

}  // namespace cswbuild::contents
