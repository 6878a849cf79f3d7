#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "pyspec/version.h"
#include "scanner/conda.h"
#include "scanner/dist_info.h"
#include "scanner/edits.h"
#include "scanner/egg.h"
#include "scanner/egg_link.h"
#include "scanner/environment.h"
#include "scanner/listing.h"
#include "scanner/ownership.h"
#include "scanner/pyvenv.h"
#include "scanner/unfinished.h"
#include "support/fs/path.h"
#include "support/held.h"
#include "support/text/text.h"
#include "support/threads/latency.h"
#include "support/threads/parallel.h"

namespace cswbuild::scanner {
namespace {

/// A dist-info, and what came of reading it.
struct Candidate {
  std::string info_path;
  std::optional<Distribution> distribution;
  Findings findings;
};

/// In the order in which Python searches them. A `lib64` that is a link has no files of its own.
std::vector<std::string> find_site_folders(const Environment& environment) {
  std::vector<std::string> folders = possible_site_folders(environment.python);
  std::erase_if(folders, [&](const std::string& folder) { return environment.files_under(folder).empty(); });
  if (folders.empty()) {
    folders.push_back(fmt::format("lib/python{}/site-packages", environment.python.text()));
  }
  return folders;
}

/// The files and folders that are directly in the site folders.
std::vector<std::string> top_level_paths(const Environment& environment) {
  std::vector<std::string> paths;
  for (const std::string& site : environment.site_folders) {
    for (auto rest = environment.files_under(site); !rest.empty();) {
      const std::string& first = rest.front().path;
      const std::string& top = paths.emplace_back(first.substr(0, first.find('/', site.size() + 1)));
      rest = rest.subspan(top == first ? 1 : environment.files_under(top).size());
    }
  }
  return paths;
}

bool matches_disk(const Environment& environment, const Distribution& distribution, Memo& memo) {
  const auto has_hash = [](const OwnedFile& owned) { return !owned.row.hash.empty(); };
  const auto differs = [&](const OwnedFile& owned) { return differs_from_record(environment, owned, memo); };
  return distribution.missing.empty() && std::ranges::any_of(distribution.files, has_hash) &&
         std::ranges::none_of(distribution.files, differs);
}

/// Of several dist-infos of one name, the one that matches the disk. Failing that, an error and the newest.
Candidate& choose_among(std::vector<Candidate*> rivals, Environment& environment, Memo& memo) {
  std::ranges::stable_sort(rivals, std::greater<>(), [](const Candidate* rival) {
    return pyspec::Version::parse(rival->distribution->metadata.version);
  });
  const auto others = std::ranges::stable_partition(
      rivals, [&](const Candidate* rival) { return matches_disk(environment, *rival->distribution, memo); });
  const bool settled = others.size() + 1 == rivals.size();

  std::vector<std::string> paths;
  std::ranges::transform(rivals, std::back_inserter(paths), &Candidate::info_path);
  const std::string& name = held(rivals.front()->distribution).name;
  environment.findings.push_back(
      {.code = settled ? Code::stale_dist_info : Code::duplicate_distribution,
       .package = name,
       .message = fmt::format("installed more than once, as {}; {}", quoted_list(paths),
                              settled ? "the first matches the files on disk, and is used"
                                      : "the files on disk do not tell which is right"),
       .hint = fmt::format("run `pip uninstall {}` until none is left, and install it again", name)});
  return *rivals.front();
}

void read_distributions(Environment& environment, std::vector<Candidate> candidates, Memo& memo, unsigned jobs) {
  parallel_for(candidates.size(), jobs, [&](std::size_t i) {
    candidates[i].distribution = read_dist_info(environment, candidates[i].info_path, memo, candidates[i].findings);
  });
  std::map<std::string, std::vector<Candidate*>> by_name;
  for (Candidate& candidate : candidates) {
    if (candidate.distribution) {
      by_name[candidate.distribution->name].push_back(&candidate);
    } else {
      append(environment.findings, std::move(candidate.findings));
    }
  }
  for (const auto& [name, rivals] : by_name) {
    Candidate& chosen = rivals.size() == 1 ? *rivals.front() : choose_among(rivals, environment, memo);
    environment.distributions.push_back(std::move(held(chosen.distribution)));
    append(environment.findings, std::move(chosen.findings));
  }
}

/// Some wheels carry an egg-info among their files.
bool is_in_a_wheel(const Environment& environment, const std::string& egg) {
  const auto files = environment.files_under(egg);
  const std::size_t index = environment.index_of(files.empty() ? *find_file(environment.files, egg) : files.front());
  return std::ranges::any_of(environment.distributions, [&](const Distribution& distribution) {
    return distribution.info_path.ends_with(".dist-info") &&
           std::ranges::binary_search(distribution.files, index, {}, &OwnedFile::index);
  });
}

/// An egg has no hashes to match against the disk, so it counts only where nothing else has its name. The files of
/// one that does not count still ship.
void add_eggs(Environment& environment, const std::vector<std::string>& top_level, Memo& memo) {
  std::vector<Distribution>& known = environment.distributions;
  for (const std::string& path : top_level) {
    if (!is_egg(environment, path, memo) || is_in_a_wheel(environment, path)) {
      continue;
    }
    Findings findings;
    if (auto egg = read_egg(environment, path, memo, findings)) {
      const auto place = std::ranges::lower_bound(known, egg->name, {}, &Distribution::name);
      if (place == known.end() || place->name != egg->name) {
        known.insert(place, std::move(*egg));
      } else {
        findings = {
            {.code = Code::stale_dist_info,
             .package = egg->name,
             .message = fmt::format("installed more than once, as `{}` and `{}`; both ship, and the first is "
                                    "the one that is listed and checked",
                                    place->info_path, path),
             .hint = fmt::format("run `pip uninstall {}` until none is left, and install it again", egg->name)}};
      }
    }
    append(environment.findings, std::move(findings));
  }
}

/// Files in the `installers_folders` are either some distribution's or leftovers, and so never unowned.
std::vector<std::size_t> find_unowned(const Environment& environment,
                                      const std::vector<std::string>& installers_folders) {
  std::vector<bool> accounted(environment.files.size());
  for (const Distribution& distribution : environment.distributions) {
    for (const OwnedFile& owned : distribution.files) {
      accounted[owned.index] = true;
    }
  }
  for (const std::string& folder : installers_folders) {
    for (const TreeFile& file : environment.files_under(folder)) {
      accounted[environment.index_of(file)] = true;
    }
  }
  std::vector<std::size_t> unowned;
  for (std::size_t i = 0; i < accounted.size(); ++i) {
    if (!accounted[i] && !is_cached_bytecode(environment.files[i].path)) {
      unowned.push_back(i);
    }
  }
  return unowned;
}

/// Makes out the distributions among the files, and which files are nobody's.
void find_owners(Environment& environment, Memo& memo, unsigned jobs) {
  const unsigned threads = threads_for_files_in(environment.root, jobs);
  std::vector<std::string> installers_folders;
  std::vector<Candidate> candidates;
  const std::vector<std::string> top_level = top_level_paths(environment);
  for (const std::string& folder : top_level) {
    if (find_file(environment.files, folder) != nullptr) {
      continue;
    }
    if (name_of(folder).starts_with('~')) {
      installers_folders.push_back(folder);
      environment.findings.push_back(
          {.code = Code::leftover_folder,
           .message = fmt::format("`{}` is from an interrupted pip, and is left out", folder),
           .hint = "delete it"});
    } else if (folder.ends_with(".dist-info")) {
      installers_folders.push_back(folder);
      candidates.push_back({.info_path = folder});
    }
  }
  read_distributions(environment, std::move(candidates), memo, threads);
  add_eggs(environment, top_level, memo);
  add_egg_links(environment, memo);
  if (!environment.own_python.empty()) {
    adopt_conda_records(environment, memo, threads);
  }
  append(environment.findings, find_conflicts(environment));
  environment.unowned = find_unowned(environment, installers_folders);
}

/// conda's base environment holds the others, and every package that was ever fetched.
bool is_condas_storage(std::string_view path) { return path == "envs" || path == "pkgs" || path == "conda-bld"; }

/// What the packages of a site folder have installed elsewhere in their prefix, such as in `share`. The prefix may be
/// as large as `/usr`, so only the files that RECORD names are looked for.
std::vector<TreeFile> find_data_files(const Environment& environment) {
  std::map<std::string, FileStat> found;
  for (const Distribution& distribution : environment.distributions) {
    for (const std::string& row : distribution.missing) {
      std::string path = join_path(environment.site_folders.front(), row);
      const bool is_data = !relative_to(path, environment.site_folders.front()) && !relative_to(path, "bin");
      if (const auto stat = is_data ? stat_file(environment.root / path) : std::nullopt) {
        found.emplace(std::move(path), *stat);
      }
    }
  }
  std::vector<TreeFile> files;
  files.reserve(found.size());
  for (const auto& [path, stat] : found) {
    files.push_back({.path = path, .stat = stat});
  }
  return files;
}

}  // namespace

Environment scan(const fs::path& venv, Memo& memo, unsigned jobs) {
  Environment environment = read_pyvenv(venv, memo);
  const bool is_conda = !environment.own_python.empty();
  Tree tree = list_files(environment.root, jobs, environment.findings, is_conda ? is_condas_storage : SkipPath());
  environment.files = std::move(tree.files);
  environment.empty_folders = std::move(tree.empty_folders);
  environment.site_folders = find_site_folders(environment);
  find_owners(environment, memo, jobs);
  if (is_conda) {
    relocate_unowned_text(environment, memo);
  }
  append(environment.findings, find_unfinished_installs(environment));
  return environment;
}

Environment scan_site_folder(const fs::path& folder, pyspec::MinorVersion python, Memo& memo, unsigned jobs) {
  const fs::path library = folder.parent_path().parent_path();
  const bool is_in_prefix = folder.native().ends_with("-packages") && library.filename().native().starts_with("lib");
  const fs::path root = is_in_prefix ? library.parent_path() : folder.parent_path();
  const std::string site = folder.lexically_relative(root);
  if (is_in_prefix && is_folder(root / "conda-meta")) {
    if (Environment whole = scan(root, memo, jobs); std::ranges::count(whole.site_folders, site) > 0) {
      whole.site_folders = {site};
      return whole;
    }
  }
  Environment environment{.root = root, .python = python, .site_folders = {site}};
  environment.files = list_files(folder, jobs, environment.findings).files;
  for (TreeFile& file : environment.files) {
    file.path = join_path(site, file.path);
  }
  Findings of_listing = environment.findings;
  find_owners(environment, memo, jobs);
  if (std::vector<TreeFile> data = find_data_files(environment); !data.empty()) {
    // Owners know their files by index, so they are found again.
    append(environment.files, std::move(data));
    std::ranges::sort(environment.files, {}, &TreeFile::path);
    environment.distributions.clear();
    environment.findings = std::move(of_listing);
    find_owners(environment, memo, jobs);
  }
  std::erase_if(environment.findings, [](const Finding& finding) { return finding.code == Code::missing_files; });
  for (Distribution& distribution : environment.distributions) {
    std::vector<std::string> outside;
    std::ranges::copy_if(distribution.missing, std::back_inserter(outside),
                         [](const std::string& row) { return row.starts_with("../") && !contains(row, "../bin/"); });
    std::erase_if(distribution.missing, [](const std::string& row) { return row.starts_with("../"); });
    append(environment.findings, describe_gaps(distribution, outside));
  }
  return environment;
}

}  // namespace cswbuild::scanner
