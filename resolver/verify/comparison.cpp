#include "resolver/verify/comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "resolver/verify/published_record.h"
#include "resolver/wheel_choice.h"
#include "scanner/edits.h"
#include "scanner/script.h"
#include "support/fs/path.h"
#include "support/text/text.h"
#include "support/threads/parallel.h"

namespace cswbuild::resolver {
namespace {

using scanner::Distribution;
using scanner::Environment;
using scanner::OwnedFile;

constexpr unsigned concurrent_verifications = 16;

/// Installers spell the name of the folder for headers in several ways, so the venv has the last word.
InstallFolders folders_as_installed(const Environment& environment, const Distribution& distribution) {
  const std::string headers = fmt::format("include/site/python{}/", environment.python.text());
  InstallFolders folders{std::string(parent_of(distribution.info_path)), headers + distribution.metadata.name};
  for (const OwnedFile& owned : distribution.files) {
    if (const std::string& path = environment.files[owned.index].path; path.starts_with(headers)) {
      folders.headers = path.substr(0, path.find('/', headers.size()));
      break;
    }
  }
  return folders;
}

/// A launcher is in no wheel. The image gets a fresh one in place of any that imports its entry point.
bool is_launcher_of(const Environment& environment, const Distribution& distribution, const TreeFile* file,
                    Memo& memo) {
  const auto script = file != nullptr ? scanner::read_script(environment, *file, memo) : std::nullopt;
  if (!script) {
    return false;
  }
  // These get a launcher for the venv's Python version as well: `pip3.11`, `easy_install-3.8`.
  const std::string_view name = name_of(file->path);
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789.-") + 1);
  const bool is_versioned = stem == "pip" || stem == "easy_install" || stem == "wheel";
  return std::ranges::any_of(distribution.entry_points, [&](const pyspec::EntryPoint& entry_point) {
    return (entry_point.name == name || (is_versioned && entry_point.name == stem)) &&
           contains(script->body, fmt::format("from {} import", entry_point.module));
  });
}

bool is_made_by_installer(const Distribution& distribution, std::string_view path) {
  const std::string_view name = name_of(path);
  return scanner::is_cached_bytecode(path) ||
         (parent_of(path) == distribution.info_path &&
          (pyspec::is_installers_file(name) || name == "provenance_url.json" || name == "REPACKED")) ||
         (distribution.installer == "virtualenv" && path.ends_with(".virtualenv"));
}

Error why_no_wheel(const Provenance& provenance) {
  if (provenance.origin == Origin::unchecked) {
    return {Failure::unfinished, "no index could be asked", "name an index that answers, or a `--wheel-cache`"};
  }
  const std::string hint = "it ships as it is installed; only an install of a published wheel can be verified";
  if (provenance.files.empty()) {
    return {Failure::unfinished, fmt::format("the origin is `{}`", origin_name(provenance.origin)), hint};
  }
  return {Failure::unfinished, fmt::format("`{}` has no wheel of the installed build", provenance.place), hint};
}

class Verifier {
 public:
  Verifier(const Environment& environment, const pyspec::Target& installed_for, Downloader& downloader, Cache& cache,
           Memo& memo)
      : environment_(environment), supported_(installed_for), downloader_(downloader), cache_(cache), memo_(memo) {}

  PackageVerdict judge(const Distribution& distribution, const Provenance& provenance) {
    const InstallFolders folders = folders_as_installed(environment_, distribution);
    PackageVerdict verdict;
    for (const WheelCandidate& candidate : candidate_wheels(provenance.files, distribution.tags, supported_)) {
      try {
        const PublishedRecord record = record_of(*candidate.file, folders);
        const pyspec::RecordRow* wheel_file = record.find(distribution.info_path + "/WHEEL");
        if (candidate.has_other_tags && (wheel_file == nullptr || !is_on_disk(*wheel_file))) {
          continue;
        }
        WheelComparison comparison = compare(distribution, record, candidate.file->name);
        if (comparison.differences() == 0) {
          return {.comparison = std::move(comparison)};
        }
        if (!verdict.comparison || comparison.differences() < verdict.comparison->differences()) {
          verdict.comparison = std::move(comparison);
        }
      } catch (const Error& error) {
        verdict.obstacle = verdict.obstacle.value_or(error);
      }
    }
    verdict.obstacle = verdict.obstacle.value_or(why_no_wheel(provenance));
    return verdict;
  }

 private:
  /// A host that does not answer is tried for the first few wheels, not for each.
  PublishedRecord record_of(const PublishedFile& wheel, const InstallFolders& folders) {
    if (auto saved = saved_record(wheel, folders, cache_)) {
      return std::move(*saved);
    }
    const std::string host = Url::parse(wheel.url).origin();
    if (const std::scoped_lock lock(mutex_); dead_hosts_.contains(host)) {
      throw Error(dead_hosts_.at(host));
    }
    try {
      return fetch_record(wheel, folders, downloader_, cache_);
    } catch (const Error& error) {
      if (error.code() != Code::unreachable) {
        throw;
      }
      const std::scoped_lock lock(mutex_);
      throw Error(dead_hosts_.emplace(host, error).first->second);
    }
  }

  [[nodiscard]] bool is_on_disk(const pyspec::RecordRow& row) const {
    const TreeFile* file = find_file(environment_.files, row.path);
    if (file != nullptr && file->stat.kind == FileKind::regular) {
      return !scanner::differs_from_record(environment_, {environment_.index_of(*file), row}, memo_);
    }
    const auto linked = Entry::on_disk(environment_.host_path(row.path));  // It may be a link, or behind one.
    return linked && memo_.sha256_of(*linked) == pyspec::recorded_sha256(row);
  }

  [[nodiscard]] WheelComparison compare(const Distribution& distribution, const PublishedRecord& record,
                                        const std::string& wheel) const {
    WheelComparison comparison{.wheel = wheel, .wheel_size = record.wheel_size};
    std::set<std::string, std::less<>> known_missing;
    for (const std::string& path : distribution.missing) {
      known_missing.insert(join_path(parent_of(distribution.info_path), path));
    }
    for (const pyspec::RecordRow& row : record.rows) {
      if (known_missing.contains(row.path) || is_made_by_installer(distribution, row.path)) {
        continue;
      }
      const TreeFile* file = find_file(environment_.files, row.path);
      if (!is_on_disk(row) && !is_launcher_of(environment_, distribution, file, memo_)) {
        comparison.other_bytes.push_back(row.path);
      } else if (file != nullptr &&
                 !std::ranges::binary_search(distribution.files, environment_.index_of(*file), {}, &OwnedFile::index)) {
        comparison.other_rows.push_back(row.path);
      }
    }
    for (const OwnedFile& owned : distribution.files) {
      const TreeFile& file = environment_.files[owned.index];
      if (record.find(file.path) == nullptr && !is_made_by_installer(distribution, file.path) &&
          !is_launcher_of(environment_, distribution, &file, memo_)) {
        comparison.other_rows.push_back(file.path);
      }
    }
    return comparison;
  }

  const Environment& environment_;
  pyspec::SupportedTags supported_;
  Downloader& downloader_;
  Cache& cache_;
  Memo& memo_;
  std::mutex mutex_;
  std::map<std::string, Error> dead_hosts_;
};

}  // namespace

std::vector<PackageVerdict> compare_with_wheels(const Environment& environment, const pyspec::Target& installed_for,
                                                const Resolution& resolution, Downloader& downloader, Cache& cache,
                                                Memo& memo) {
  Verifier verifier(environment, installed_for, downloader, cache, memo);
  std::vector<PackageVerdict> verdicts(environment.distributions.size());
  parallel_for(verdicts.size(), concurrent_verifications, [&](std::size_t i) {
    const Distribution& distribution = environment.distributions[i];
    const auto found = resolution.packages.find(distribution.name);
    verdicts[i] = verifier.judge(distribution, found != resolution.packages.end() ? found->second : Provenance());
  });
  return verdicts;
}

}  // namespace cswbuild::resolver
