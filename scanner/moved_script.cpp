#include "scanner/moved_script.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "scanner/script.h"
#include "support/fs/path.h"
#include "support/sha256.h"
#include "support/text/text.h"
#include "support/walk.h"

namespace cswbuild::scanner {
namespace {

/// Each installer has its own way to take Windows' suffixes off the program's name.
bool is_boilerplate(std::string_view line) {
  static constexpr auto known = std::to_array<std::string_view>(
      {"# -*- coding: utf-8 -*-", "import re", R"(sys.argv[0] = re.sub(r'(-script\.pyw|\.exe)?$', '', sys.argv[0]))",
       R"(sys.argv[0] = re.sub(r'(-script\.pyw?|\.exe)?$', '', sys.argv[0]))",
       "if sys.argv[0].endswith('-script.pyw'):", "if sys.argv[0].endswith('.exe'):",
       "elif sys.argv[0].endswith('.exe'):", "sys.argv[0] = sys.argv[0][:-11]", "sys.argv[0] = sys.argv[0][:-4]",
       "sys.argv[0] = sys.argv[0].removesuffix('.exe')"});
  return std::ranges::count(known, replace_all(trim(line), "\"", "'")) > 0;
}

bool only_launches(std::string_view body, const pyspec::EntryPoint& target) {
  std::string rest;
  for (const std::string_view line : split(body, "\n")) {
    rest += is_boilerplate(line) ? "" : replace_all(line, "\"", "'") + "\n";
  }
  return rest == fmt::format("import sys\nfrom {} import {}\nif __name__ == '__main__':\n    sys.exit({}())\n",
                             target.module, target.attribute.substr(0, target.attribute.find('.')), target.attribute);
}

bool is_plain_launcher(const Environment& environment, std::string_view name, const pyspec::Shebang& script) {
  return script.arguments.empty() && std::ranges::any_of(environment.distributions, [&](const Distribution& owner) {
           return std::ranges::any_of(owner.entry_points, [&](const pyspec::EntryPoint& entry_point) {
             return entry_point.name == name && only_launches(script.body, entry_point);
           });
         });
}

struct OldestBytecode {
  std::string path;  ///< Empty if there is none.
  std::int64_t mtime_ns = 0;
};

OldestBytecode find_oldest_bytecode(const fs::path& site, unsigned jobs) {
  const auto is_source = [](std::string_view path) { return path.ends_with(".py"); };
  OldestBytecode oldest;
  for (const TreeFile& file : walk(site, jobs, is_source).files) {
    if ((oldest.path.empty() || file.stat.mtime_ns < oldest.mtime_ns) && is_cached_bytecode(file.path) &&
        file.stat.kind == FileKind::regular && file.stat.size < MiB && (file.stat.mode & 0004) != 0) {
      oldest = {site / file.path, file.stat.mtime_ns};
    }
  }
  return oldest;
}

/// The oldest bytecode names its source where the venv was made, and so holds that path before this folder. The scan
/// lists no bytecode, so the search for it is remembered for as long as the file that it found stays.
std::string_view text_up_to_old_site(const Environment& environment, Memo& memo, unsigned jobs) {
  const std::string& site = environment.site_folders.front();
  const fs::path folder = environment.root / site;
  static std::mutex searching;  // One thread searches, and the others find its result in the memo.
  const std::scoped_lock lock(searching);
  const TreeFile* settings = find_file(environment.files, "pyvenv.cfg");
  for (Fingerprint key = settings != nullptr
                             ? environment.entry(*settings).fingerprint
                             : Fingerprint::of_file(folder.native(), stat_path(folder).value_or(FileStat()));
       ; key = key.with("again")) {
    const auto oldest =
        memo.get<OldestBytecode>("oldest bytecode", key, [&] { return find_oldest_bytecode(folder, jobs); });
    if (oldest.path.empty()) {
      return {};
    }
    if (const auto file = Entry::on_disk(oldest.path); file && file->host_stat().mtime_ns == oldest.mtime_ns) {
      const std::string_view pyc = memo.text_of(*file, MiB);
      return pyc.substr(0, pyc.find("/" + site));
    }
  }
}

/// RECORD's size says how long the old path was.
bool matches_at_old_place(const Environment& environment, const OwnedFile& owned, const pyspec::Shebang& script,
                          Memo& memo, unsigned jobs) {
  const pyspec::RecordRow& row = owned.row;
  const std::string in_venv = fmt::format("/bin/{}", name_of(script.interpreter));
  const std::uint64_t old_size = row.size.value_or(0) - with_interpreter(script, in_venv).size();
  const std::string_view text = text_up_to_old_site(environment, memo, jobs);
  return old_size <= text.size() &&
         sha256(with_interpreter(script, std::string(text.substr(text.size() - old_size)) + in_venv)) ==
             pyspec::recorded_sha256(row);
}

}  // namespace

bool is_mended_after_move(const Environment& environment, const OwnedFile& owned, const pyspec::Shebang& script,
                          Memo& memo, unsigned jobs) {
  std::error_code absent;
  return fs::equivalent(parent_of(script.interpreter), environment.root / "bin", absent) &&
         (is_plain_launcher(environment, name_of(environment.files[owned.index].path), script) ||
          matches_at_old_place(environment, owned, script, memo, jobs));
}

}  // namespace cswbuild::scanner
