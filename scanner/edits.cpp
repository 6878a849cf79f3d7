#include "scanner/edits.h"

#include <fmt/core.h>

#include <algorithm>

#include "scanner/moved_script.h"
#include "scanner/script.h"
#include "support/held.h"
#include "support/sha256.h"
#include "support/text/encoding.h"
#include "support/text/text.h"
#include "support/threads/latency.h"
#include "support/threads/parallel.h"

namespace cswbuild::scanner {
namespace {

/// Whether the script has the `recorded` hash once it starts as it did in its wheel.
bool matches_as_in_wheel(const pyspec::Shebang& script, std::string_view recorded) {
  for (const std::string_view placeholder : {"python", "pythonw"}) {
    if (sha256(with_interpreter(script, placeholder)) == recorded ||
        sha256(fmt::format("#!{}\r\n{}", placeholder, script.body)) == recorded) {
      return true;
    }
  }
  return false;
}

/// For a row whose hash is no SHA-256. One that this machine cannot compute shows nothing.
bool differs_by_other_hash(const Entry& file, const pyspec::RecordRow& row, Memo& memo) {
  const auto [name, spelt] = split_once(row.hash, "=").value_or(std::pair("", ""));
  const std::string_view bits = name == "blake2b" ? "512" : (name == "blake2s" ? "256" : "");
  auto hash = name == "sha256" ? std::nullopt : Hash::named(replace_all(name, "_", "-").append(bits));
  if (!hash) {
    return false;
  }
  const auto actual = memo.get<std::string_view>(name, file.fingerprint.with("hash"), [&] {
    drain(*file.open(), [&](std::string_view piece) { held(hash).update(piece); });
    return held(hash).finish();
  });
  return from_base64(spelt) != actual && from_hex(spelt) != actual;
}

/// Debian patches the libraries that pip vendors, and leaves their old hashes in the wheel that seeds every venv.
/// Such a file is no newer than RECORD, which an installer writes last.
bool came_patched(const Environment& environment, const Distribution& owner, const OwnedFile& owned) {
  const TreeFile* record = find_file(environment.files, owner.info_path + "/RECORD");
  return owned.row.path.starts_with("pip/_vendor/") && record != nullptr &&
         environment.files[owned.index].stat.mtime_ns <= record->stat.mtime_ns;
}

}  // namespace

bool differs_from_record(const Environment& environment, const OwnedFile& owned, Memo& memo, unsigned jobs) {
  const TreeFile& file = environment.files[owned.index];
  if (file.stat.kind != FileKind::regular || owned.row.hash.empty()) {
    return false;
  }
  const auto recorded = pyspec::recorded_sha256(owned.row);
  if (recorded == memo.sha256_of(environment.entry(file))) {
    return false;
  }
  const auto script = read_script(environment, file, memo);
  if (!recorded) {
    // An installer may rewrite the `#!` line, and keep the wheel's row.
    return differs_by_other_hash(environment.entry(file), owned.row, memo) &&
           (!script || differs_by_other_hash(Entry::bytes("", with_interpreter(*script, "python")), owned.row, memo));
  }
  return !script ||
         (!matches_as_in_wheel(*script, *recorded) && !is_mended_after_move(environment, owned, *script, memo, jobs));
}

Edits find_edits(const Environment& environment, Memo& memo, unsigned jobs, const FileChoice& is_chosen) {
  struct Comparison {
    const Distribution* owner;
    const OwnedFile* owned;
    bool differs = false;
  };
  std::vector<Comparison> comparisons;
  comparisons.reserve(environment.files.size());
  for (const Distribution& distribution : environment.distributions) {
    for (const OwnedFile& owned : distribution.files) {
      if (!owned.row.hash.empty() && (!is_chosen || is_chosen(environment.files[owned.index]))) {
        comparisons.push_back({&distribution, &owned});
      }
    }
  }
  parallel_for(comparisons.size(), threads_for_files_in(environment.root, jobs), [&](std::size_t i) {
    comparisons[i].differs = differs_from_record(environment, *comparisons[i].owned, memo, jobs);
  });

  // A file that one of its owners installed over another's is a conflict, and no edit.
  std::vector<bool> as_installed(environment.files.size());
  for (const Comparison& comparison : comparisons) {
    if (!comparison.differs || came_patched(environment, *comparison.owner, *comparison.owned)) {
      as_installed[comparison.owned->index] = true;
    }
  }
  Edits edits;
  for (const Comparison& comparison : comparisons) {
    if (!as_installed[comparison.owned->index]) {
      edits[comparison.owner->name].push_back(comparison.owned->row.path);
    }
  }
  for (auto& [name, paths] : edits) {
    std::ranges::sort(paths);
  }
  return edits;
}

Findings describe_edits(const Edits& edits) {
  Findings findings;
  for (const auto& [name, paths] : edits) {
    findings.push_back({.code = Code::modified_files,
                        .package = name,
                        .message = fmt::format("{} changed after the install, and will ship as edited: {}",
                                               count_of(paths.size(), "file"), quoted_list(paths)),
                        .hint = fmt::format("reinstall `{}` if that was not meant", name)});
  }
  return findings;
}

}  // namespace cswbuild::scanner
