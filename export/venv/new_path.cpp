#include "export/venv/new_path.h"

#include <fmt/core.h>

#include "contents/prefix.h"
#include "contents/relocation.h"
#include "scanner/conda_record.h"
#include "scanner/script.h"
#include "support/http/url.h"
#include "support/sha256.h"
#include "support/text/text.h"

namespace cswbuild::exports {
namespace {

bool may_point_to_source(std::string_view path) {
  const std::string_view name = name_of(path);
  const bool is_finder = name.starts_with('_') && name.ends_with(".py");
  return path.ends_with(".dist-info/direct_url.json") ||
         (name_of(parent_of(path)) == "site-packages" &&
          (is_finder || name.ends_with(".pth") || name.ends_with(".start") || name.ends_with(".egg-link")));
}

}  // namespace

NewPath::NewPath(std::string root, const std::string& old_root, const std::vector<std::string>& merged)
    : root_(std::move(root)), relocation_{.room = scanner::usual_placeholder_size, .spellings = {old_root}} {
  for (const std::string& folder : merged) {
    relocation_.spellings.push_back(join_path(old_root, folder));
  }
  std::ranges::stable_sort(relocation_.spellings, std::greater(), &std::string::size);
}

std::optional<Rewritten> NewPath::rewrite(const Entry& entry, bool is_in_conda_prefix, Memo& memo) const {
  if (entry.kind == FileKind::symlink) {
    const std::string target = contents::respelt(entry.link_target(), relocation_, root_);
    return target != entry.link_target() ? std::optional(Rewritten{Entry::symlink(entry.path, target)}) : std::nullopt;
  }
  const std::string_view path = contents::without_prefix(entry.path);
  if (entry.kind != FileKind::regular || path.ends_with(".pyc") || relative_to(path, "src") ||
      relative_to(path, "added")) {
    return std::nullopt;
  }
  if (auto script = rewrite_script(entry, is_in_conda_prefix, memo)) {
    return script;
  }
  return is_in_conda_prefix || may_point_to_source(path) ? rewrite_mentions(entry, memo) : std::nullopt;
}

/// A launcher finds its Python from its own place. Any other script keeps a plain `#!` line, as far as the path allows.
std::optional<Rewritten> NewPath::rewrite_script(const Entry& entry, bool is_in_conda_prefix, Memo& memo) const {
  if (name_of(parent_of(entry.path)) != "bin" || entry.size > MiB) {
    return std::nullopt;
  }
  const std::string& old_root = relocation_.spellings.back();
  std::string text(memo.text_of(entry, MiB));
  // A snapshot of version 1 has its path in the `#!` line as it is, even with a space in it.
  const bool names_root_plainly = text.starts_with("#!" + old_root + "/");
  text.erase(std::min<std::size_t>(2, text.size()), names_root_plainly ? old_root.size() : 0);
  const auto script = pyspec::parse_shebang(text);
  const std::string old_python = script ? (names_root_plainly ? old_root : "") + script->interpreter : "";
  if (!script || !relative_to(old_python, old_root) || !name_of(old_python).starts_with("python")) {
    return std::nullopt;
  }
  if (parent_of(contents::without_prefix(entry.path)) == "bin" && pyspec::is_launcher_body(script->body)) {
    const std::string launcher = pyspec::format_script({"python", script->arguments, script->body});
    return Rewritten{Entry::bytes(entry.path, launcher, entry.mode),
                     {"", pyspec::record_hash(sha256(launcher)), launcher.size()},
                     false};
  }
  // The script of a `setup.py develop` names its source.
  const std::string body = is_in_conda_prefix ? contents::respelt(script->body, relocation_, root_)
                                              : replace_all(script->body, old_root + "/src/", root_ + "/src/");
  const pyspec::Shebang moved{contents::respelt(old_python, relocation_, root_), script->arguments, body};
  // As some installers do, `RECORD` has the hash of the script as a wheel would hold it.
  return Rewritten{Entry::bytes(entry.path, pyspec::format_script(moved), entry.mode),
                   {.hash = pyspec::record_hash(sha256(scanner::with_interpreter(moved, "python")))}};
}

std::optional<Rewritten> NewPath::rewrite_mentions(const Entry& entry, Memo& memo) const {
  scanner::Relocation relocation = relocation_;
  const bool is_url = entry.path.ends_with("/direct_url.json");
  for (std::string& spelling : relocation.spellings) {
    spelling = is_url ? percent_encode(spelling, "/") : spelling;
  }
  auto moved = contents::with_prefix(entry, relocation, is_url ? percent_encode(root_, "/") : root_, memo);
  if (!moved) {
    throw Error(Failure::usage,
                fmt::format("`{}` has no room for the path `{}`", contents::without_prefix(entry.path), root_),
                "name a folder with a shorter path", Code::unrelocatable);
  }
  return moved->fingerprint != entry.fingerprint ? std::optional(Rewritten{*std::move(moved)}) : std::nullopt;
}

}  // namespace cswbuild::exports
