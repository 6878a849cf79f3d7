#include "explain/patch.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "contents/prefix.h"
#include "scanner/environment.h"
#include "support/fs/temporary.h"
#include "support/process.h"
#include "support/text/text.h"
#include "support/threads/parallel.h"

namespace cswbuild::explain {
namespace {

/// A larger file counts as a binary.
constexpr std::uint64_t largest_text = 64 * MiB;

/// A side that lacks the file is null.
struct Versions {
  const Entry* before = nullptr;
  const Entry* after = nullptr;
};

using AllVersions = std::map<std::string_view, Versions>;

struct FilePatch {
  std::vector<std::string> Patch::* list = nullptr;  ///< The one that names the file. Null if it has not changed.
  std::string text;
};

AllVersions by_path(const Entries& before, const Entries& after) {
  AllVersions files;
  for (const auto& [entries, side] : {std::pair(&before, &Versions::before), {&after, &Versions::after}}) {
    for (const Entry& entry : *entries) {
      if (entry.kind != FileKind::directory && !scanner::is_cached_bytecode(entry.path)) {
        files[contents::without_prefix(entry.path)].*side = &entry;
      }
    }
  }
  return files;
}

/// Whether the path, or one above it, is a file on one side and a folder on the other.
bool changes_kind(std::string_view path, const AllVersions& all) {
  for (std::string_view above = parent_of(path); !above.empty(); above = parent_of(above)) {
    if (all.contains(above)) {
      return true;
    }
  }
  const auto below = all.lower_bound(fmt::format("{}/", path));
  return below != all.end() && relative_to(below->first, path);
}

/// In C's quotes, if it has anything that `patch` could misread.
std::string name_in_patch(std::string_view path) {
  const auto needs_escape = [](unsigned char c) { return c < ' ' || c > '~' || c == '"' || c == '\\'; };
  std::string name;
  for (const unsigned char c : path) {
    name += needs_escape(c) ? fmt::format("\\{:03o}", c) : std::string(1, static_cast<char>(c));
  }
  return name == path && !contains(path, " ") ? name : fmt::format("\"{}\"", name);
}

std::string_view git_mode(const Entry& file) { return (file.mode & 0111) != 0 ? "100755" : "100644"; }

bool are_alike(const Entry& before, const Entry& after, Memo& memo) {
  if (before.kind != FileKind::regular || after.kind != FileKind::regular) {
    return before.kind == after.kind && before.link_target() == after.link_target();
  }
  return git_mode(before) == git_mode(after) &&
         (before.fingerprint == after.fingerprint || memo.sha256_of(before) == memo.sha256_of(after));
}

/// Nothing for a binary or a link.
std::optional<std::string> text_to_patch(const Entry* file) {
  if (file == nullptr) {
    return "";
  }
  if (file->kind != FileKind::regular || file->size > largest_text) {
    return std::nullopt;
  }
  std::string text = read_all(*file->open(), 2 * largest_text, file->path);
  return text.find('\0') == std::string::npos ? std::optional(std::move(text)) : std::nullopt;
}

/// `patch` knows an empty file by the name that git gives to no bytes.
std::string git_header(std::string_view path, const Versions& file, bool is_empty) {
  std::string header =
      fmt::format("diff --git {} {}\n", name_in_patch(join_path("a", path)), name_in_patch(join_path("b", path)));
  if (file.before == nullptr) {
    return header +
           fmt::format("new file mode {}\n{}", git_mode(*file.after), is_empty ? "index 0000000..e69de29\n" : "");
  }
  if (file.after == nullptr) {
    return header +
           fmt::format("deleted file mode {}\n{}", git_mode(*file.before), is_empty ? "index e69de29..0000000\n" : "");
  }
  if (git_mode(*file.before) != git_mode(*file.after)) {
    header += fmt::format("old mode {}\nnew mode {}\n", git_mode(*file.before), git_mode(*file.after));
  }
  return header;
}

/// From the first `@@` on. `scratch` is a file that it may write.
std::string hunks_between(const std::string& before, const std::string& after, const fs::path& scratch) {
  write_file(scratch, before, Durability::unsynced);
  // In another language, `diff` would translate its line about a missing newline.
  const Process::Result result = run({"env", "LC_ALL=C", "diff", "-au", scratch, "-"}, after, std::chrono::minutes(10));
  fs::remove(scratch);
  const std::size_t start = result.output.find("\n@@ ");
  if (result.status != 1 || start == std::string::npos) {
    throw Error(Failure::unfinished,
                fmt::format("`diff` failed with status {}: {}", result.status, trim(result.errors)),
                "`--patch` needs the `diff` of diffutils on `PATH`");
  }
  return result.output.substr(start + 1);
}

std::optional<std::string> patch_of_file(std::string_view path, const Versions& file, const fs::path& scratch) {
  const auto before = text_to_patch(file.before);
  const auto after = before ? text_to_patch(file.after) : std::nullopt;
  if (!before || !after) {
    return std::nullopt;
  }
  const std::string header = git_header(path, file, before == after);
  const auto name = [&](const Entry* side, std::string_view top) {
    return side != nullptr ? name_in_patch(join_path(top, path)) : "/dev/null";
  };
  return before == after ? header
                         : fmt::format("{}--- {}\n+++ {}\n{}", header, name(file.before, "a"), name(file.after, "b"),
                                       hunks_between(*before, *after, scratch));
}

}  // namespace

Patch make_patch(const Entries& before, const Entries& after, const std::function<bool(const Entry&)>& is_secret,
                 Workspace& workspace) {
  const AllVersions all = by_path(before, after);
  const std::vector<std::pair<std::string_view, Versions>> files(all.begin(), all.end());
  std::vector<FilePatch> parts(files.size());
  const TemporaryDirectory scratch;
  parallel_for(files.size(), workspace.jobs, [&](std::size_t i) {
    const auto& [path, file] = files[i];
    if (file.before != nullptr && file.after != nullptr && are_alike(*file.before, *file.after, workspace.memo)) {
      return;
    }
    const auto text =
        changes_kind(path, all) ? std::nullopt : patch_of_file(path, file, scratch.path() / std::to_string(i));
    if (!text) {
      parts[i] = {&Patch::others};
    } else if ((file.before != nullptr && is_secret(*file.before)) ||
               (file.after != nullptr && is_secret(*file.after))) {
      parts[i] = {&Patch::withheld};
    } else {
      parts[i] = {&Patch::patched, *text};
    }
  });
  Patch patch;
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (parts[i].list != nullptr) {
      (patch.*parts[i].list).emplace_back(files[i].first);
      patch.text += parts[i].text;
    }
  }
  return patch;
}

}  // namespace cswbuild::explain
