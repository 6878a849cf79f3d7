#include "resolver/folder.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "resolver/page.h"
#include "support/file.h"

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
    const Url url = Url::parse(file.url);
    const auto stat = url.scheme == "file" ? stat_path(percent_decode(url.path)) : std::nullopt;
    if (stat && stat->kind == FileKind::regular && stat->size > 0) {
      file.size = stat->size;
      present.push_back(std::move(file));
    }
  }
  return present;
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
  Answers answers = search_local_links(root, releases);
  for (const Release& release : releases) {
    PublishedFiles& files = answers[release.name];
    files = those_on_disk(std::move(files));
    for (const fs::path& tree : {root / "simple", root}) {
      if (files.empty()) {
        files = those_on_disk(files_in_project_folder(tree, release));
      }
    }
  }
  return answers;
}

bool is_folder(const fs::path& path) {
  const auto stat = stat_path(path);
  return stat && stat->kind == FileKind::directory;
}

std::vector<std::string> names_in(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator child(folder, error), end; !error && child != end; child.increment(error)) {
    names.push_back(child->path().filename());
  }
  if (error) {
    throw Error::system("list", folder, error.value());
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace cswbuild::resolver
