#include "resolver/verify.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "pyspec/tags.h"
#include "resolver/published_record.h"
#include "scanner/script.h"
#include "support/parallel.h"
#include "support/path.h"
#include "support/sha256.h"
#include "support/text.h"

namespace cswbuild::resolver {
namespace {

using scanner::Distribution;
using scanner::Environment;
using scanner::OwnedFile;

constexpr unsigned concurrent_verifications = 16;

struct WheelCandidate {
  bool has_other_tags = false;
  std::size_t rank = 0;
  const PublishedFile* file = nullptr;
};

/// The likeliest first. A wheel that was renamed after it was built has other tags in its WHEEL file than in its name.
std::vector<WheelCandidate> wheels_it_may_be_from(const Distribution& distribution, const PublishedFiles& files,
                                                  const pyspec::SupportedTags& supported) {
  const std::set installed(distribution.tags.begin(), distribution.tags.end());
  std::vector<WheelCandidate> candidates;
  for (const PublishedFile& file : files) {
    if (const auto wheel = pyspec::WheelName::parse(file.name)) {
      const auto rank = supported.rank(wheel->tags);
      if (rank || std::ranges::any_of(wheel->tags, [&](const std::string& tag) { return installed.contains(tag); })) {
        candidates.push_back(
            {std::set(wheel->tags.begin(), wheel->tags.end()) != installed, rank.value_or(SIZE_MAX), &file});
      }
    }
  }
  std::ranges::sort(candidates, {}, [](const WheelCandidate& c) { return std::tie(c.has_other_tags, c.rank, c.file); });
  return candidates;
}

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
  static const std::set<std::string_view> notes = {
      "INSTALLER", "RECORD", "REQUESTED", "direct_url.json", "provenance_url.json", "uv_build.json", "uv_cache.json"};
  return scanner::is_cached_bytecode(path) ||
         (parent_of(path) == distribution.info_path && notes.contains(name_of(path))) ||
         (distribution.installer == "virtualenv" && path.ends_with(".virtualenv"));
}

/// How a distribution compares with one wheel. Paths are relative to the venv.
struct WheelComparison {
  std::string wheel;
  std::uint64_t wheel_size = 0;
  std::vector<std::string> other_bytes;
  std::vector<std::string> other_rows;  ///< In just one of the two RECORDs.

  [[nodiscard]] std::size_t differences() const { return other_bytes.size() + other_rows.size(); }
};

struct PackageVerdict {
  std::optional<WheelComparison> comparison;
  std::optional<Error> obstacle;  ///< Why there is no comparison.
};

class Verifier {
 public:
  Verifier(const Environment& environment, const pyspec::Target& installed_for, Downloader& downloader, Cache& cache,
           Memo& memo)
      : environment_(environment), supported_(installed_for), downloader_(downloader), cache_(cache), memo_(memo) {}

  PackageVerdict judge(const Distribution& distribution, const Provenance& provenance) {
    const InstallFolders folders = folders_as_installed(environment_, distribution);
    PackageVerdict verdict;
    for (const WheelCandidate& candidate : wheels_it_may_be_from(distribution, provenance.files, supported_)) {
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
      if (error.code() != "unreachable") {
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
    const fs::path path = environment_.root / row.path;  // It may be a link, or behind one.
    const auto stat = stat_path(path);
    return stat && stat->kind == FileKind::regular &&
           memo_.sha256_of(Entry::file({}, path, *stat)) == pyspec::recorded_sha256(row);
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

/// Whether another distribution installed these bytes over the `i`th one's, which is a conflict and no edit.
bool is_anothers_file(const Environment& environment, const std::vector<PackageVerdict>& verdicts, std::size_t i,
                      const std::string& path, Memo& memo) {
  const TreeFile* file = find_file(environment.files, path);
  for (std::size_t other = 0; file != nullptr && other < verdicts.size(); ++other) {
    const auto& files = environment.distributions[other].files;
    const auto owned = std::ranges::lower_bound(files, environment.index_of(*file), {}, &OwnedFile::index);
    if (other == i || owned == files.end() || owned->index != environment.index_of(*file)) {
      continue;
    }
    const auto& theirs = verdicts[other].comparison;
    if (theirs ? !std::ranges::binary_search(theirs->other_bytes, path) &&
                     std::ranges::count(theirs->other_rows, path) == 0
               : !owned->row.hash.empty() && !scanner::differs_from_record(environment, *owned, memo)) {
      return true;
    }
  }
  return false;
}

/// The differences of the `i`th distribution that are not among its `visible` edits, as RECORD spells them.
std::vector<std::string> hidden_edits_of(const Environment& environment, const std::vector<PackageVerdict>& verdicts,
                                         std::size_t i, const std::vector<std::string>& visible, Memo& memo) {
  std::vector<std::string> paths = verdicts[i].comparison->other_bytes;
  std::erase_if(paths, [&](const std::string& path) { return is_anothers_file(environment, verdicts, i, path, memo); });
  append(paths, verdicts[i].comparison->other_rows);
  const fs::path site = parent_of(environment.distributions[i].info_path);
  for (std::string& path : paths) {
    path = fs::path(path).lexically_relative(site);
  }
  std::erase_if(paths, [&](const std::string& path) { return std::ranges::binary_search(visible, path); });
  std::ranges::sort(paths);
  return paths;
}

Finding record_was_modified(const std::string& name, const std::string& wheel, const std::vector<std::string>& paths) {
  return {.code = "modified-record",
          .package = name,
          .message = fmt::format("it differs from the published `{}` in {}, and its RECORD was changed too: {}", wheel,
                                 count_of(paths.size(), "file"), quoted_list(paths)),
          .hint = fmt::format("reinstall `{}`, unless you meant that or it is a vendor's patched build", name)};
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

/// One warning for each cause.
Findings describe_unverified(const std::map<std::string, Error>& obstacles) {
  std::map<std::string, std::vector<std::string>> names_by_cause;
  for (const auto& [name, error] : obstacles) {
    names_by_cause[error.what()].push_back(name);
  }
  Findings findings;
  for (const auto& [cause, names] : names_by_cause) {
    const std::string& hint = obstacles.at(names.front()).hint();
    findings.push_back({.code = "unverified",
                        .package = names.size() == 1 ? names.front() : "",
                        .message = fmt::format("cannot verify {}: {}", quoted_list(names, names.size()), cause),
                        .hint = hint.empty() ? "try again, or name a `--wheel-cache` and pass `--offline`" : hint});
  }
  return findings;
}

}  // namespace

Verification verify(const Environment& environment, const scanner::Interpreter& interpreter,
                    const Resolution& resolution, Downloader& downloader, Cache& cache, Memo& memo, unsigned jobs) {
  const auto provenance_of = [&](const Distribution& distribution) {
    const auto found = resolution.packages.find(distribution.name);
    return found != resolution.packages.end() ? found->second : Provenance();
  };
  scanner::Edits visible = scanner::find_edits(environment, memo, jobs);  // Hashes on `jobs` threads, not on ours.
  const std::uint64_t fetched_before = downloader.bytes_fetched();
  Verifier verifier(environment, interpreter.target, downloader, cache, memo);
  std::vector<PackageVerdict> verdicts(environment.distributions.size());
  parallel_for(verdicts.size(), concurrent_verifications, [&](std::size_t i) {
    verdicts[i] = verifier.judge(environment.distributions[i], provenance_of(environment.distributions[i]));
  });

  Verification verification;
  std::map<std::string, Error> obstacles;
  std::uint64_t wheels_size = 0;
  for (std::size_t i = 0; i < verdicts.size(); ++i) {
    const std::string& name = environment.distributions[i].name;
    if (!verdicts[i].comparison) {
      obstacles.emplace(name, verdicts[i].obstacle.value_or(why_no_wheel(provenance_of(environment.distributions[i]))));
      continue;
    }
    wheels_size += verdicts[i].comparison->wheel_size;
    if (auto paths = hidden_edits_of(environment, verdicts, i, visible[name], memo); !paths.empty()) {
      verification.findings.push_back(record_was_modified(name, verdicts[i].comparison->wheel, paths));
      verification.hidden_edits[name] = std::move(paths);
    }
  }
  append(verification.findings, describe_unverified(obstacles));
  const std::uint64_t fetched = downloader.bytes_fetched() - fetched_before;
  verification.findings.push_back(
      {.level = Level::note,
       .code = "verified",
       .message = fmt::format("compared {} of {} with published wheels, and fetched {} of the wheels' {} ({:.2f} %)",
                              verdicts.size() - obstacles.size(), count_of(verdicts.size(), "package"),
                              human_size(fetched), human_size(wheels_size),
                              100.0 * double(fetched) / double(std::max<std::uint64_t>(wheels_size, 1)))});
  return verification;
}

}  // namespace cswbuild::resolver
