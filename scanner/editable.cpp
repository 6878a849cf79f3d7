#include "scanner/editable.h"

#include <algorithm>

#include "scanner/script.h"
#include "support/fs/path.h"
#include "support/held.h"
#include "support/http/url.h"
#include "support/text/text.h"

namespace cswbuild::scanner {
namespace {

void add_path_strings(std::string_view code, std::vector<PathMention>& mentions) {
  for (std::size_t start = code.find('/', 1); start < code.size(); start = code.find('/', start + 1)) {
    const char quote = code[start - 1];
    if (quote != '\'' && quote != '"') {
      continue;
    }
    std::string path;
    std::size_t end = start;
    for (; end < code.size() && code[end] != quote; ++end) {
      end += code[end] == '\\' && end + 1 < code.size() ? 1 : 0;
      path += code[end];
    }
    if (end < code.size() && path.size() > 1) {
      mentions.push_back({code.substr(start, end - start), join_path("/", path), quote});
    }
    start = end;
  }
}

std::string without_links(const std::string& path) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(path, error);
  return error ? path : join_path("/", real.native());
}

std::string project_folder(const DirectUrl& direct_url) {
  const std::string_view url = direct_url.url;
  const std::size_t path = url.find('/', url.starts_with("file://") ? 7 : 0);
  return join_path(join_path("/", percent_decode(url.substr(std::min(path, url.size())))), direct_url.subdirectory);
}

bool may_name_roots(const Environment& environment, const TreeFile& file, Memo& memo) {
  if (parent_of(file.path) == "bin") {
    return read_script(environment, file, memo).has_value();
  }
  return is_path_file(environment, file) ||
         ((file.path.ends_with(".py") || file.path.ends_with(".egg-link")) && file.stat.kind == FileKind::regular &&
          file.stat.size <= MiB && std::ranges::count(environment.site_folders, parent_of(file.path)) > 0);
}

/// A finder names a lone module without its suffix.
std::vector<std::string> files_meant_by(const std::string& path) {
  if (stat_path(path)) {
    return {path};
  }
  std::vector<std::string> modules;
  for (const std::string& name : names_in_if_readable(parent_of(path))) {
    const std::string sibling = join_path(parent_of(path), name);
    if (sibling == path + ".py" || (sibling.starts_with(path + ".") && sibling.ends_with(".so"))) {
      modules.push_back(sibling);
    }
  }
  return modules;
}

std::vector<std::string> outermost(std::vector<std::string> paths) {
  std::ranges::sort(paths);
  std::vector<std::string> kept;
  for (std::string& path : paths) {
    if (std::ranges::none_of(kept, [&](const std::string& folder) { return relative_to(path, folder).has_value(); })) {
      kept.push_back(std::move(path));
    }
  }
  return kept;
}

}  // namespace

bool is_path_file(const Environment& environment, const TreeFile& file) {
  return file.path.ends_with(".pth") && file.stat.kind == FileKind::regular && file.stat.size <= MiB &&
         std::ranges::count(environment.site_folders, parent_of(file.path)) > 0;
}

std::vector<PathMention> mentioned_paths(const Environment& environment, const TreeFile& file, std::string_view text) {
  const std::string folder = environment.host_path(parent_of(file.path));
  const bool is_link = file.path.ends_with(".egg-link");
  const bool is_code = !is_link && !file.path.ends_with(".pth");
  std::vector<PathMention> mentions;
  for (const std::string_view line : lines(text)) {
    if (line.starts_with('#') || trim(line).empty()) {
      continue;
    }
    if (is_code || line.starts_with("import ") || line.starts_with("import\t")) {
      add_path_strings(line, mentions);
    } else if (!is_link || mentions.empty()) {
      mentions.push_back({trim(line), join_path(folder, trim(line))});
    }
  }
  return mentions;
}

std::string EditableSource::resolve(const std::string& path) const {
  for (const std::string& spelling : {project, project_as_installed}) {
    if (const auto inside = relative_to(path, spelling)) {
      return join_path(project, *inside);
    }
  }
  return without_links(path);
}

EditableSource find_editable_source(const Environment& environment, const Distribution& distribution, Memo& memo) {
  const std::string project = project_folder(held(distribution.direct_url));
  EditableSource source{.project = without_links(project), .project_as_installed = project};
  for (const OwnedFile& owned : distribution.files) {
    const TreeFile& file = environment.files[owned.index];
    if (!may_name_roots(environment, file, memo)) {
      continue;
    }
    source.pointers.push_back(owned.index);
    for (const PathMention& mention : mentioned_paths(environment, file, memo.text_of(environment.entry(file), MiB))) {
      const std::string path = source.resolve(mention.path);
      const bool in_project = relative_to(path, source.project).has_value();
      const bool is_import_root = mention.quote == 0 || name_of(file.path).starts_with("__editable__");
      const bool in_venv = relative_to(path, environment.root.native()).has_value();
      const bool project_in_venv = relative_to(source.project, environment.root.native()).has_value();
      if (in_venv ? !in_project || !project_in_venv : !in_project && !is_import_root) {
        continue;
      }
      std::vector<std::string> found = files_meant_by(path);
      if (found.empty() && is_import_root) {
        source.missing.push_back(path);
      }
      append(source.roots, std::move(found));
    }
  }
  source.roots = outermost(std::move(source.roots));
  source.missing = outermost(std::move(source.missing));
  return source;
}

}  // namespace cswbuild::scanner
