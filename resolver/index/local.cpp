#include "resolver/index/local.h"

#include <fmt/core.h>
#include <unistd.h>

#include "resolver/index/page.h"
#include "support/finding.h"
#include "support/fs/file.h"

namespace cswbuild::resolver {
namespace {

bool is_release_file(std::string_view name) { return Release::of_file(name).has_value(); }

PublishedFiles files_in_folder(const fs::path& folder, const KeepFile& keep) {
  PublishedFiles files;
  for (const std::string& name : names_in(folder)) {
    if (keep(name)) {
      files.push_back({.name = name, .url = Url::from_path(folder / name).text()});
    }
  }
  return files;
}

PublishedFiles files_on_local_page(const fs::path& page, const KeepFile& keep) {
  const std::string text = read_file(page, page_size_limit);
  try {
    return parse_html_page(text, Url::from_path(page), keep);
  } catch (const Error& error) {
    throw error.within(fmt::format("`{}`", page.native()));
  }
}

PublishedFiles files_in_project_folder(const fs::path& root, const Release& release) {
  const KeepFile keep = release.own_files();
  for (const std::string& name : release.folder_names()) {
    if (is_folder(root / name)) {
      const fs::path page = root / name / "index.html";
      return stat_path(page) ? files_on_local_page(page, keep) : files_in_folder(root / name, keep);
    }
  }
  return {};
}

PublishedFiles those_on_disk(PublishedFiles files) {
  PublishedFiles present;
  for (PublishedFile& file : files) {
    const auto path = Url::parse(file.url).local_path();
    if (const auto stat = path ? stat_file(*path) : std::nullopt; stat && stat->size > 0) {
      file.size = stat->size;
      present.push_back(std::move(file));
    }
  }
  return present;
}

/// pip files a wheel that it built under a hash, cut into three folders of two digits and one of the rest.
void add_wheels_built_by_pip(const fs::path& folder, int depth, PublishedFiles& files) {
  if (depth == 4) {
    append(files, files_in_folder(folder, is_release_file));
    return;
  }
  for (const std::string& name : names_in(folder)) {
    if ((name.size() == 2 || depth == 3) && name.find_first_not_of("0123456789abcdef") == std::string::npos &&
        is_folder(folder / name)) {
      add_wheels_built_by_pip(folder / name, depth + 1, files);
    }
  }
}

}  // namespace

Answers search_local_links(const fs::path& path, const Releases& releases) {
  if (is_folder(path)) {
    return sort_into_answers(files_in_folder(path, is_release_file), releases);
  }
  if (const std::string name = path.filename(); is_release_file(name)) {
    return sort_into_answers({{.name = name, .url = Url::from_path(path).text()}}, releases);
  }
  return sort_into_answers(files_on_local_page(path, is_release_file), releases);
}

Answers search_local_index(const fs::path& root, const Releases& releases) {
  if (::access(root.c_str(), X_OK) != 0 || !is_folder(root)) {
    throw Error(Failure::unfinished, "there is no such folder, or it cannot be entered");
  }
  Answers answers;
  for (const Release& release : releases) {
    answers[release.name] = files_in_project_folder(root, release);
  }
  return answers;
}

Answers search_wheel_cache(const fs::path& root, const Releases& releases) {
  PublishedFiles loose = files_in_folder(root, is_release_file);
  add_wheels_built_by_pip(is_folder(root / "wheels") ? root / "wheels" : root, 0, loose);
  Answers answers = sort_into_answers(loose, releases);
  std::vector<fs::path> trees = {root / "simple", root / "web/simple", root};
  std::erase_if(trees, [](const fs::path& tree) { return !is_folder(tree); });
  for (const Release& release : releases) {
    PublishedFiles& files = answers[release.name];
    files = those_on_disk(std::move(files));
    for (const fs::path& tree : trees) {
      if (files.empty()) {  // bandersnatch's `hash-index` groups the projects by their first letter.
        files = those_on_disk(files_in_project_folder(tree / release.name.substr(0, 1), release));
      }
      if (files.empty()) {
        files = those_on_disk(files_in_project_folder(tree, release));
      }
    }
  }
  return answers;
}

bool holds_pip_downloads(const fs::path& root) { return is_folder(root / "http-v2") || is_folder(root / "http"); }

}  // namespace cswbuild::resolver
