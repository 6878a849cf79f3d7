#include "scanner/unfinished.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "scanner/installers.h"
#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::scanner {
namespace {

Finding unfinished_install(const std::string& package, const std::string& cause) {
  return {.code = Code::unfinished_install,
          .package = package,
          .message = "an install has not finished: " + cause,
          .hint = "wait for pip or uv to end; if it was killed, install the package again with `--force-reinstall`"};
}

bool has_file(const Environment& environment, const std::string& path) {
  return find_file(environment.files, path) != nullptr;
}

/// An installer signs a dist-info last. A wheel that was unzipped by hand is never signed.
bool is_unsigned(const Environment& environment, const Distribution& distribution) {
  return distribution.info_path.ends_with(".dist-info") && !distribution.conda &&
         !has_file(environment, distribution.info_path + "/INSTALLER");
}

/// uv links files in any order, so RECORD may come before what it lists. Both installers write scripts late.
Findings check_unsigned(const Environment& environment) {
  const auto lacks_script = [&](const pyspec::EntryPoint& script) {
    return !has_file(environment, "bin/" + script.name);
  };
  const auto is_a_test = [](const std::string& row) {
    return contains("/" + row, "/tests/") || contains("/" + row, "/test/");
  };
  Findings findings;
  for (const Distribution& distribution : environment.distributions) {
    const bool lacks_files = has_file(environment, ".lock") && !std::ranges::all_of(distribution.missing, is_a_test);
    if (is_unsigned(environment, distribution) &&
        (lacks_files || std::ranges::any_of(distribution.entry_points, lacks_script))) {
      findings.push_back(unfinished_install(
          distribution.name, fmt::format("`{}` has no `INSTALLER`, and {} are missing", distribution.info_path,
                                         lacks_files ? "files" : "scripts")));
      findings.back().level = lacks_files ? Level::error : Level::warning;
    }
  }
  return findings;
}

/// The files that nobody owns in one site folder, by their paths in it. Installers write these before a dist-info.
using Strays = std::map<std::string_view, const TreeFile*>;

Strays strays_in(const Environment& environment, const std::string& site) {
  Strays strays;
  for (const std::size_t index : environment.unowned) {
    const TreeFile& file = environment.files[index];
    if (const auto path = relative_to(file.path, site);
        path && !path->starts_with("_virtualenv.") && !contains(*path, "__pycache__/")) {
      strays.emplace(*path, &file);
    }
  }
  return strays;
}

/// The folders that hold code and nothing but strays: at the top, or in a namespace package such as `nvidia`.
std::set<std::string> stray_packages(const Environment& environment, const std::string& site, const Strays& strays) {
  const auto holds_only_strays = [&](std::string_view folder) {
    return std::ranges::all_of(environment.files_under(join_path(site, folder)), [&](const TreeFile& file) {
      return is_cached_bytecode(file.path) || strays.contains(std::string_view(file.path).substr(site.size() + 1));
    });
  };
  std::set<std::string_view> candidates;
  for (const auto& [path, file] : strays) {
    if (contains(path, "/") && (path.ends_with(".py") || path.ends_with(".so") || contains(path, ".so."))) {
      candidates.insert(path.substr(0, path.find('/', path.find('/') + 1)));
    }
  }
  std::map<std::string_view, bool> tops;
  std::set<std::string> packages;
  for (const std::string_view inner : candidates) {
    const std::string_view top = inner.substr(0, inner.find('/'));
    if (!tops.contains(top)) {
      tops[top] = holds_only_strays(top);
    }
    if (tops[top]) {
      packages.emplace(top);
    } else if (const TreeFile* init = find_file(environment.files, fmt::format("{}/{}/__init__.py", site, top));
               (init == nullptr || init->stat.size == 0) && !strays.contains(inner) && holds_only_strays(inner)) {
      packages.emplace(inner);
    }
  }
  return packages;
}

/// pip puts a `~` for the first letter of what it replaces, until the new release is in.
bool has_stash_of(const Environment& environment, const std::string& site, std::string_view info) {
  const std::string project = to_lower(info.substr(0, info.find('-')));
  if (project.empty()) {
    return false;
  }
  const auto is_project = [&](const Distribution& each) { return replace_all(each.name, "-", "_") == project; };
  const std::string stash = fmt::format("{}/~{}-", site, project.substr(1));
  return std::ranges::none_of(environment.distributions, is_project) &&
         std::ranges::any_of(environment.files_under(site),
                             [&](const TreeFile& file) { return to_lower(file.path).starts_with(stash); });
}

/// The pip that holds the wheel may be at work on another venv, and the files here may be a copy by hand. pip writes
/// the members in order, so a gap before the last one here shows such a copy, unless pip has filled it since the
/// listing. A copy of just the first members looks exactly like pip's work, and counts as that.
bool is_partly_there(const Environment& environment, const std::string& site, const std::vector<std::string>& members,
                     const Strays& strays) {
  const auto is_there = [&](const std::string& name) { return strays.contains(name); };
  const auto is_due = [&](const std::string& name) {
    return !has_file(environment, join_path(site, name)) && !name.ends_with('/') && !contains(name, ".dist-info/") &&
           !contains(name, ".data/");
  };
  const auto is_gap = [&](const std::string& name) {
    return is_due(name) && !stat_file(environment.root / site / name);
  };
  const auto last_there = std::find_if(members.rbegin(), members.rend(), is_there);
  return last_there != members.rend() && std::none_of(last_there, members.rend(), is_gap) &&
         std::ranges::any_of(members, is_due);
}

std::optional<std::string> wheel_half_in_by_pip(const Environment& environment, const std::string& site,
                                                const Strays& strays) {
  for (const std::vector<std::string>& members : wheels_in_pips_hands()) {
    const auto metadata = std::ranges::find_if(members, [](std::string_view name) {
      return name.ends_with(".dist-info/METADATA") && parent_of(parent_of(name)).empty();
    });
    if (metadata == members.end()) {
      continue;
    }
    const std::string info(parent_of(*metadata));
    if (!has_file(environment, fmt::format("{}/{}/INSTALLER", site, info)) &&
        (is_partly_there(environment, site, members, strays) ||
         !environment.files_under(join_path(site, info)).empty() || has_stash_of(environment, site, info))) {
      return info.substr(0, info.rfind('.'));
    }
  }
  return std::nullopt;
}

bool is_half_in_by_uv(const std::string& package, const Strays& strays) {
  const auto& [path, file] = *strays.lower_bound(package + "/");
  const auto unpacked = source_in_uvs_cache(path, file->stat);
  return unpacked && std::ranges::any_of(walk(*unpacked / package, 1).files, [&](const TreeFile& wanted) {
           return !is_cached_bytecode(wanted.path) && !strays.contains(join_path(package, wanted.path));
         });
}

/// A listing takes time, and an installer may have ended in it.
std::optional<std::string> dist_info_since_listing(const Environment& environment, const std::string& site) {
  for (std::string& name : names_in_if_readable(environment.root / site)) {
    const std::string path = join_path(site, name);
    if (name.ends_with(".dist-info") && environment.files_under(path).empty() && !has_file(environment, path) &&
        stat_file(environment.root / path / "METADATA")) {
      return std::move(name);
    }
  }
  return std::nullopt;
}

std::optional<Finding> check_site(const Environment& environment, const std::string& site) {
  const Strays strays = strays_in(environment, site);
  if (strays.empty() && std::ranges::count(environment.findings, Code::leftover_folder, &Finding::code) == 0 &&
      std::ranges::none_of(environment.distributions, std::bind_front(is_unsigned, std::cref(environment)))) {
    return std::nullopt;
  }
  if (const auto release = wheel_half_in_by_pip(environment, site, strays)) {
    return unfinished_install({}, fmt::format("pip has begun to put in `{}`", *release));
  }
  if (const auto info = dist_info_since_listing(environment, site)) {
    return unfinished_install({}, fmt::format("`{}` appeared while the venv was being listed", *info));
  }
  const std::set<std::string> packages = stray_packages(environment, site, strays);
  for (const std::string& package : packages) {
    if (has_file(environment, ".lock") && is_half_in_by_uv(package, strays)) {
      return unfinished_install({}, fmt::format("uv has put in only a part of `{}`", package));
    }
    if (has_stash_of(environment, site, package)) {
      return unfinished_install({},
                                fmt::format("pip has set the old `{}` aside, and has not finished the new", package));
    }
  }
  if (packages.empty()) {
    return std::nullopt;
  }
  return Finding{.code = Code::unfinished_install,
                 .level = Level::warning,
                 .message = fmt::format("no package owns the code in {}, which ships as it is: either it was copied "
                                        "there by hand, or an install has not finished",
                                        quoted_list({packages.begin(), packages.end()})),
                 .hint = "if pip or uv put it there, wait for that to end, or install the package again"};
}

}  // namespace

Findings find_unfinished_installs(const Environment& environment) {
  if (has_file(environment, ".lock") && is_locked_by_uv(environment.root)) {
    return {unfinished_install({}, "uv holds the venv's lock")};
  }
  Findings findings = check_unsigned(environment);
  for (const std::string& site : environment.site_folders) {
    if (auto finding = check_site(environment, site)) {
      findings.push_back(std::move(*finding));
    }
  }
  return findings;
}

}  // namespace cswbuild::scanner
