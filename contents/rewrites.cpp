#include "contents/rewrites.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "contents/relocation.h"
#include "contents/scaffolding.h"
#include "scanner/conda_record.h"
#include "scanner/edits.h"
#include "scanner/script.h"
#include "support/fs/path.h"
#include "support/http/url.h"
#include "support/lookup.h"
#include "support/text/text.h"
#include "support/threads/parallel.h"

namespace cswbuild::contents {
namespace {

class Rewriter {
 public:
  Rewriter(const scanner::Environment& environment, const Placements& placements, const BasePython& base, Memo& memo)
      : environment_(environment), placements_(placements), base_(base), memo_(memo), venv_paths_{environment.root} {}

  Rewrites run() && {
    for (const scanner::Distribution& distribution : environment_.distributions) {
      for (const pyspec::EntryPoint& entry_point : distribution.entry_points) {
        rewrite_launcher(distribution, entry_point);
      }
    }
    for (const TreeFile& file : environment_.files) {
      rewrite_shebang(file);
    }
    for (const auto& [name, placement] : placements_) {
      rewrites_.project_urls[name] = "file:///" + percent_encode(placement.in_image(placement.source.project), "/");
      for (const std::size_t index : placement.source.pointers) {
        repoint(environment_.files[index], &placement);
      }
    }
    for (const std::string& site : environment_.site_folders) {
      for (const TreeFile& file : environment_.files_under(site)) {
        if (scanner::is_path_file(environment_, file)) {
          repoint(file, nullptr);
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

  /// Gives each path in a file its place in the image. `owner` is the editable install that the file belongs to.
  void repoint(const TreeFile& file, const Placement* owner) {
    const std::size_t index = environment_.index_of(file);
    if (!repointed_.insert(index).second) {
      return;
    }
    const auto rewritten = rewrites_.texts.find(index);
    const std::string_view old =
        rewritten != rewrites_.texts.end() ? rewritten->second : memo_.text_of(environment_.entry(file), MiB);
    std::string text;
    std::size_t done = 0;
    for (const scanner::PathMention& mention : scanner::mentioned_paths(environment_, file, old)) {
      if (const auto spelling = respell(file, mention, owner)) {
        const std::size_t start = mention.spelling.data() - old.data();
        text.append(old.substr(done, start - done)).append(*spelling);
        done = start + mention.spelling.size();
      }
    }
    text.append(old.substr(done));
    if (owner != nullptr && file.path.ends_with(".pth") && !text.ends_with('\n')) {
      text += '\n';
    }
    if (text != old) {
      rewrites_.texts[index] = std::move(text);
    }
  }

  /// Nothing where the path stays as it is.
  std::optional<std::string> respell(const TreeFile& file, const scanner::PathMention& mention,
                                     const Placement* owner) {
    std::optional<std::string> place = in_source(mention.path, owner);
    if (const auto inside = place ? std::nullopt : in_venv(mention.path)) {
      if (!mention.spelling.starts_with('/')) {
        return std::nullopt;
      }
      place = join_path(image_prefix, *inside);
    }
    if (!place) {
      if (file.path.ends_with(".pth")) {
        check_outside_path(file, mention);
      }
      return std::nullopt;
    }
    const std::string quote(1, mention.quote);
    return "/" + (mention.quote == 0 ? *place : replace_all(replace_all(*place, "\\", "\\\\"), quote, "\\" + quote));
  }

  [[nodiscard]] std::optional<std::string> in_source(const std::string& path, const Placement* owner) const {
    if (owner != nullptr) {
      const std::string real = owner->source.resolve(path);
      const auto is_module = [&](const std::string& root) { return root.starts_with(real + "."); };
      if (owner->in_roots(real) || std::ranges::any_of(owner->source.roots, is_module) ||
          (relative_to(real, owner->source.project) && !in_venv(path))) {
        return owner->in_image(real);
      }
    }
    for (const auto& [name, placement] : placements_) {
      const std::string real = placement.source.resolve(path);
      if (placement.in_roots(real) && (!in_venv(path) || in_venv(placement.source.project))) {
        return placement.in_image(real);
      }
    }
    return std::nullopt;
  }

  void check_outside_path(const TreeFile& file, const scanner::PathMention& mention) {
    const std::string_view text = memo_.text_of(environment_.entry(file), MiB);
    const bool extends_path = mention.quote == 0 || contains(text, "addsitedir") || contains(text, "sys.path");
    if (!extends_path || mention.path == base_.site_folder || !stat_path(mention.path) ||
        is_excluded_link(mention.path)) {
      return;
    }
    rewrites_.findings.push_back(
        {.code = Code::dangling_path,
         .message = fmt::format("`{}` puts `{}` on Python's path, and the image will lack it", file.path, mention.path),
         .hint = "install that code with `pip install -e`, which has it bundled; or, if it holds installed packages, "
                 "give `--inherit all`; or remove the line; or mount the "
                 "folder on the workers and pass `--allow dangling-path`"});
  }

  /// An excluded egg-link leaves its line in easy-install.pth, but neither an owner nor a place among the unowned.
  [[nodiscard]] bool is_excluded_link(const std::string& path) const {
    return std::ranges::any_of(environment_.files, [&](const TreeFile& file) {
      if (!file.path.ends_with(".egg-link") || file.stat.kind != FileKind::regular ||
          std::ranges::binary_search(environment_.unowned, environment_.index_of(file))) {
        return false;
      }
      const auto mentions = scanner::mentioned_paths(environment_, file, memo_.text_of(environment_.entry(file), MiB));
      return !mentions.empty() && mentions.front().path == path;
    });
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
    return environment_.path_of(real.native());
  }

  const scanner::Environment& environment_;
  const Placements& placements_;
  const BasePython& base_;
  Memo& memo_;
  std::set<std::size_t> repointed_;
  const std::string python_ = prefix_python();
  std::set<std::string> venv_paths_;  ///< Where it is, and where its launchers say that it was before a move.
  Rewrites rewrites_;
};

Findings describe_unfit(const scanner::Environment& environment,
                        const std::map<std::size_t, const scanner::Relocation*>& unfit, const std::string& prefix) {
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> by_package;
  for (const auto& [index, relocation] : unfit) {
    const auto owner =
        std::ranges::find_if(environment.distributions, [wanted = index](const scanner::Distribution& each) {
          return std::ranges::binary_search(each.files, wanted, {}, &scanner::OwnedFile::index);
        });
    by_package[{owner != environment.distributions.end() ? owner->name : "", join_path(prefix, relocation->folder)}]
        .push_back(environment.host_path(environment.files[index].path));
  }
  Findings findings;
  for (const auto& [key, paths] : by_package) {
    findings.push_back(describe_unrelocatable(key.first, paths, key.second));
  }
  return findings;
}

/// A script that has been given a new `#!` line may name the path further down too.
void relocate_files(const scanner::Environment& environment, Memo& memo, unsigned jobs, Rewrites& rewrites) {
  const std::string prefix = fmt::format("/{}", image_prefix);
  std::vector<std::pair<const TreeFile*, const scanner::Relocation*>> due;
  for (const auto& [path, relocation] : environment.relocations) {
    if (const TreeFile* file = find_file(environment.files, path);
        file != nullptr && file->stat.kind == FileKind::regular && !is_host_scaffolding(environment, path)) {
      due.emplace_back(file, &relocation);
    }
  }
  std::vector<std::optional<Entry>> entries(due.size());
  parallel_for(due.size(), jobs, [&](std::size_t i) {
    Entry entry = environment.entry(*due[i].first, under_prefix(due[i].first->path));
    if (const std::string* text = value_at(rewrites.texts, environment.index_of(*due[i].first))) {
      entry = Entry::bytes(entry.path, *text, entry.mode);
    }
    entries[i] = with_prefix(std::move(entry), *due[i].second, prefix, memo);
  });
  std::map<std::size_t, const scanner::Relocation*> unfit;
  for (std::size_t i = 0; i < due.size(); ++i) {
    const std::size_t index = environment.index_of(*due[i].first);
    if (auto& entry = entries[i]) {
      rewrites.relocated.emplace(index, *std::move(entry));
    } else {
      unfit.emplace(index, due[i].second);
    }
  }
  append(rewrites.findings, describe_unfit(environment, unfit, prefix));
}

/// By their paths in the conda environment that the package is from.
std::vector<std::string> files_for_conda_record(const scanner::Environment& environment,
                                                const scanner::Distribution& distribution, std::string_view prefix) {
  std::vector<std::string> files;
  for (const scanner::OwnedFile& owned : distribution.files) {
    if (const std::string& path = environment.files[owned.index].path; !is_host_scaffolding(environment, path)) {
      files.push_back(path_from(prefix, path));
    }
  }
  return files;
}

void rewrite_conda_records(const scanner::Environment& environment, Rewrites& rewrites) {
  for (const scanner::Distribution& distribution : environment.distributions) {
    for (const scanner::OwnedFile& owned : distribution.files) {
      const std::string_view folder = parent_of(environment.files[owned.index].path);
      if (distribution.conda && name_of(folder) == "conda-meta") {
        rewrites.texts[owned.index] = scanner::format_conda_record(
            *distribution.conda, files_for_conda_record(environment, distribution, parent_of(folder)));
      }
    }
  }
}

}  // namespace

Rewrites rewrite_host_paths(const scanner::Environment& environment, const Placements& placements,
                            const BasePython& base, Memo& memo, unsigned jobs) {
  Rewrites rewrites = Rewriter(environment, placements, base, memo).run();
  rewrite_conda_records(environment, rewrites);
  relocate_files(environment, memo, jobs, rewrites);
  return rewrites;
}

}  // namespace cswbuild::contents
