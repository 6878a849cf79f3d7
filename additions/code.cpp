#include "additions/code.h"

#include <fmt/core.h>

#include "contents/editable/left_out.h"
#include "contents/scaffolding.h"
#include "support/text/text.h"

namespace cswbuild::additions {
namespace {

/// In ASCII, since Python reads a `.pth` file in the locale's encoding.
std::string unused_name(std::string_view folder, std::set<std::string>& used) {
  std::string plain(name_of(folder));
  std::ranges::replace_if(plain, [](unsigned char c) { return c <= ' ' || c > '~'; }, '_');
  std::string name = plain;
  for (int number = 2; !used.insert(name).second; ++number) {
    name = fmt::format("{}-{}", plain, number);
  }
  return name;
}

contents::Placement place_folder(const std::string& folder, std::set<std::string>& used) {
  std::error_code error;
  const std::string real = fs::canonical(folder, error);
  if (error || real == "/" || !is_folder(real)) {
    throw Error(Failure::usage, fmt::format("`--include`: `{}` is no folder of code", folder),
                "name the folder that holds your modules");
  }
  return {.source = {.project = real, .project_as_installed = real, .roots = {real}},
          .host_folder = real,
          .image_folder = under_added("code/" + unused_name(folder, used))};
}

}  // namespace

contents::Placements place_code(const std::set<std::string>& folders) {
  std::set<std::string> used;
  contents::Placements placements;
  for (const std::string& folder : folders) {
    placements.emplace(folder, place_folder(folder, used));
  }
  return placements;
}

void add_code(const std::set<std::string>& folders, Placer& placer, Memo& memo, unsigned jobs) {
  std::string path_file;
  for (const auto& [folder, placement] : place_code(folders)) {
    contents::SourceListing listing = placer.so_far.list_source(placement, memo, jobs, placer.added.findings);
    if (const auto lost = contents::find_left_out(placement, listing, memo, jobs); !lost.empty()) {
      placer.added.findings.push_back(
          {.code = Code::editable_left_out,
           .message =
               fmt::format("git ignores {}, so the image will lack what included code may read", quoted_list(lost)),
           .hint = "if the workers need such a file, track it with `git add -f`"});
    }
    placer.put(Entry::directory(placement.image_folder));
    for (Entry& entry : listing.entries) {
      placer.put(std::move(entry));
    }
    placer.finish_addition({.kind = contents::Addition::Kind::code,
                            .name = std::string(name_of(placement.image_folder)),
                            .value = "/" + placement.image_folder},
                           contents::Suspect::Role::found);
    const Entries& shipped = placer.added.additions.back().entries;
    placer.added.findings.push_back(
        {.code = Code::added,
         .message = fmt::format("included {} ({}) from `{}`", count_of(shipped.size() - 1, "file"),
                                human_size(total_size(shipped)), folder),
         .hint = "to leave a file out, list it in `.gitignore`"});
    path_file += fmt::format("/{}\n", placement.image_folder);
  }
  if (!folders.empty()) {
    path_file +=
        "import sys; start = [f.endswith('-packages') or '/added/code/' in f for f in sys.path].index(True); "
        "sys.path[start:] = sorted(sys.path[start:], key=lambda f: '/added/code/' not in f)\n";
    const std::string& site = placer.so_far.environment.site_folders.front();
    for (Entry& entry : contents::startup_entries(contents::under_prefix(site), contents::included_file_name, path_file,
                                                  placer.so_far.environment.python)) {
      placer.put(std::move(entry));
    }
    placer.finish_bundle(contents::Bundle::Kind::added_code, "included code");
  }
}

}  // namespace cswbuild::additions
