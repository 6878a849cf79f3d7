#include "resolver/mirror/index.h"

#include <fmt/core.h>

#include <map>

#include "pyspec/name.h"
#include "resolver/index/page.h"
#include "support/fs/file.h"
#include "support/fs/lock.h"
#include "support/fs/temporary.h"
#include "support/text/encoding.h"
#include "support/text/text.h"
#include "support/threads/parallel.h"

namespace cswbuild::resolver {
namespace {

constexpr std::string_view mirror_marker_name = "CSWBUILD-MIRROR";
constexpr std::string_view mirror_format = "format 1";

std::string index_link(std::string_view target, std::string_view label) {
  const std::string escaped = replace_all(replace_all(label, "&", "&amp;"), "<", "&lt;");
  return fmt::format("<a href=\"{}\">{}</a><br>\n", target, escaped);
}

void write_index_page(const fs::path& folder, std::string_view title, std::string_view links) {
  const std::string page = fmt::format(
      "<!DOCTYPE html>\n<html>\n<head><meta name=\"pypi:repository-version\" content=\"1.0\"><title>{}</title></head>\n"
      "<body>\n{}</body>\n</html>\n",
      title, links);
  if (read_file_if_present(folder / "index.html", page_size_limit) != page) {
    make_directories(folder);
    write_file(folder / "index.html", page);
  }
}

/// By normalised name.
std::map<std::string, std::string> links_of_projects(const fs::path& folder, Memo& memo, unsigned jobs) {
  const std::vector<std::string> names = names_in(folder);
  std::vector<std::pair<std::string, std::string>> links(names.size());
  parallel_for(names.size(), jobs, [&](std::size_t i) {
    const std::string& name = names[i];
    const auto release = Release::of_file(name);
    const auto file = release && pyspec::is_valid_name(release->name) ? Entry::on_disk(folder / name) : std::nullopt;
    if (file && file->size > 0) {
      const std::string hash = to_hex(memo.sha256_of(*file));
      links[i] = {release->name, index_link(fmt::format("../../{}#sha256={}", percent_encode(name), hash), name)};
    }
  });
  std::map<std::string, std::string> projects;
  for (const auto& [project, link] : links) {
    if (!project.empty()) {
      projects[project] += link;
    }
  }
  return projects;
}

}  // namespace

void claim_mirror_folder(const fs::path& folder) {
  make_directories(folder);
  // Looked at first: a run that overlaps with this one writes the marker before the index.
  const bool has_index = stat_path(folder / "simple").has_value();
  const auto marker = read_file_if_present(folder / mirror_marker_name, KiB);
  if (marker && trim(*marker) != mirror_format) {
    throw Error(Failure::usage,
                fmt::format("the wheel cache `{}` has a format that this cswbuild does not know", folder.native()),
                "use the cswbuild that filled it, or name another folder");
  }
  if (!marker && has_index) {
    throw Error(Failure::usage, fmt::format("`{}` holds an index that cswbuild did not write", folder.native()),
                "name another folder; to copy wheels from this one, give its `simple` folder to `--index-url`");
  }
  if (!marker) {
    write_file(folder / mirror_marker_name, fmt::format("{}\n", mirror_format));
  }
}

void write_mirror_index(const fs::path& folder, Memo& memo, unsigned jobs) {
  const FileLock lock(folder / ".index.lock");
  const fs::path simple = folder / "simple";
  const auto projects = links_of_projects(folder, memo, jobs);
  std::string overview;
  for (const auto& [project, links] : projects) {
    write_index_page(simple / project, project, links);
    overview += index_link(project + "/", project);
  }
  write_index_page(simple, "Projects", overview);
  for (const std::string& name : names_in(simple)) {
    if (!projects.contains(name) && is_folder(simple / name)) {
      std::error_code kept;
      fs::remove(simple / name / "index.html", kept);
      fs::remove(simple / name, kept);
    }
  }
}

}  // namespace cswbuild::resolver
