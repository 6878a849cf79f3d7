#include "imagebuild/rewrites.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "scanner/edits.h"
#include "scanner/script.h"
#include "support/path.h"
#include "support/text.h"

namespace cswbuild::imagebuild {
namespace {

class Rewriter {
 public:
  Rewriter(const scanner::Environment& environment, Memo& memo)
      : environment_(environment), memo_(memo), venv_paths_{environment.root} {}

  Rewrites run() && {
    for (const scanner::Distribution& distribution : environment_.distributions) {
      for (const pyspec::EntryPoint& entry_point : distribution.entry_points) {
        rewrite_launcher(distribution, entry_point);
      }
    }
    for (const TreeFile& file : environment_.files_under("bin")) {
      rewrite_shebang(file);
    }
    for (const std::string& site : environment_.site_folders) {
      for (const TreeFile& file : environment_.files_under(site)) {
        // A large one is a PyTorch checkpoint.
        if (file.path.ends_with(".pth") && parent_of(file.path) == site && file.stat.kind == FileKind::regular &&
            file.stat.size <= MiB) {
          rewrite_path_file(file);
        }
      }
    }
    return std::move(rewrites_);
  }

 private:
  void rewrite_launcher(const scanner::Distribution& distribution, const pyspec::EntryPoint& entry_point) {
    const TreeFile* file = find_file(environment_.files, "bin/" + entry_point.name);
    if (file == nullptr) {
      return;
    }
    const std::size_t index = environment_.index_of(*file);
    const auto owned = std::ranges::lower_bound(distribution.files, index, {}, &scanner::OwnedFile::index);
    const auto script = scanner::read_script(environment_, *file, memo_);
    if (owned == distribution.files.end() || owned->index != index || !script ||
        !contains(script->body, fmt::format("from {} import", entry_point.module)) ||
        !pyspec::recorded_sha256(owned->row) || scanner::differs_from_record(environment_, *owned, memo_)) {
      return;
    }
    rewrites_.texts[index] = pyspec::launcher_script(entry_point, python_);
    const std::string venv(parent_of(parent_of(script->interpreter)));
    if (venv.starts_with('/') && !venv_paths_.contains(venv) && !stat_path(venv + "/lib")) {
      venv_paths_.insert(venv);
    }
  }

  void rewrite_shebang(const TreeFile& file) {
    const auto script = scanner::read_script(environment_, file, memo_);
    if (script && name_of(script->interpreter).starts_with("python") && is_venv_bin(script->interpreter)) {
      rewrites_.texts.try_emplace(environment_.index_of(file), scanner::with_interpreter(*script, python_));
    }
  }

  /// Whether the interpreter is in this venv's `bin`, or in that of the venv that this one was copied from.
  [[nodiscard]] bool is_venv_bin(std::string_view interpreter) const {
    const std::string folder(parent_of(join_path(environment_.root.native() + "/bin", interpreter)));
    return in_venv(folder) == "bin" || stat_path(fs::path(parent_of(folder)) / "pyvenv.cfg");
  }

  void rewrite_path_file(const TreeFile& file) {
    const std::string site = join_path(environment_.root.native(), parent_of(file.path));
    std::string text;
    bool changed = false;
    for (const std::string_view line : lines(memo_.text_of(environment_.entry(file), MiB))) {
      const bool is_path = !line.starts_with('#') && !line.starts_with("import ") && !line.starts_with("import\t");
      const std::string folder = join_path(site, trim(line));
      const auto inside = is_path ? in_venv(folder) : std::nullopt;
      const bool repoint = inside && line.starts_with('/');
      text += (repoint ? "/" + join_path(image_prefix, *inside) : std::string(line)) + "\n";
      changed = changed || repoint;
      if (is_path && !inside && stat_path(folder)) {
        rewrites_.findings.push_back(
            {.code = "path-outside-venv",
             .message = fmt::format("`{}` puts `{}` on Python's path, and the image will lack it", file.path, folder),
             .hint = "install that code into the venv, or mount the folder on the workers"});
      }
    }
    if (changed) {
      rewrites_.texts[environment_.index_of(file)] = std::move(text);
    }
  }

  /// An absolute path as seen from the venv, under whichever of the venv's names it is spelled.
  [[nodiscard]] std::optional<std::string> in_venv(const std::string& path) const {
    for (const std::string& venv : venv_paths_) {
      if (const auto inside = relative_to(path, venv)) {
        return std::string(*inside);
      }
    }
    std::error_code error;
    const fs::path real = fs::weakly_canonical(path, error);
    const auto inside = relative_to(real.native(), environment_.root.native());
    return inside ? std::optional<std::string>(*inside) : std::nullopt;
  }

  const scanner::Environment& environment_;
  Memo& memo_;
  const std::string python_ = fmt::format("/{}/bin/python", image_prefix);
  std::set<std::string> venv_paths_;  ///< Where it is, and where its launchers say that it was before a move.
  Rewrites rewrites_;
};

}  // namespace

Rewrites rewrite_host_paths(const scanner::Environment& environment, Memo& memo) {
  return Rewriter(environment, memo).run();
}

}  // namespace cswbuild::imagebuild
