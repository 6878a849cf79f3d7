#include "resolver/verify.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "resolver/verify/comparison.h"
#include "support/fs/path.h"
#include "support/held.h"
#include "support/text/text.h"

namespace cswbuild::resolver {
namespace {

using scanner::Environment;
using scanner::OwnedFile;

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
  std::vector<std::string> paths = held(verdicts[i].comparison).other_bytes;
  std::erase_if(paths, [&](const std::string& path) { return is_anothers_file(environment, verdicts, i, path, memo); });
  append(paths, held(verdicts[i].comparison).other_rows);
  const std::string_view site = parent_of(environment.distributions[i].info_path);
  for (std::string& path : paths) {
    path = path_from(site, path);
  }
  std::erase_if(paths, [&](const std::string& path) { return std::ranges::binary_search(visible, path); });
  std::ranges::sort(paths);
  return paths;
}

Finding record_was_modified(const std::string& name, const std::string& wheel, const std::vector<std::string>& paths) {
  return {.code = Code::modified_record,
          .package = name,
          .message = fmt::format("it differs from the published `{}` in {}, and its RECORD was changed too: {}", wheel,
                                 count_of(paths.size(), "file"), quoted_list(paths)),
          .hint = fmt::format("reinstall `{}`, unless you meant that or it is a vendor's patched build", name)};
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
    findings.push_back({.code = Code::unverified,
                        .package = names.size() == 1 ? names.front() : "",
                        .message = fmt::format("cannot verify {}: {}", quoted_list(names), cause),
                        .hint = hint.empty() ? "try again, or name a `--wheel-cache` that has the wheels" : hint});
  }
  return findings;
}

}  // namespace

Verification verify(const Environment& environment, const scanner::Interpreter& interpreter,
                    const Resolution& resolution, Downloader& downloader, Cache& cache, Memo& memo, unsigned jobs) {
  scanner::Edits visible = scanner::find_edits(environment, memo, jobs);  // Hashes on `jobs` threads, not on ours.
  const std::uint64_t fetched_before = downloader.bytes_fetched();
  const auto verdicts = compare_with_wheels(environment, interpreter.target, resolution, downloader, cache, memo);

  Verification verification;
  std::map<std::string, Error> obstacles;
  std::uint64_t wheels_size = 0;
  std::size_t from_conda = 0;
  for (std::size_t i = 0; i < verdicts.size(); ++i) {
    const std::string& name = environment.distributions[i].name;
    if (environment.distributions[i].conda) {
      ++from_conda;
      continue;
    }
    if (!verdicts[i].comparison) {
      obstacles.emplace(name, held(verdicts[i].obstacle));
      continue;
    }
    wheels_size += held(verdicts[i].comparison).wheel_size;
    if (auto paths = hidden_edits_of(environment, verdicts, i, visible[name], memo); !paths.empty()) {
      verification.findings.push_back(record_was_modified(name, held(verdicts[i].comparison).wheel, paths));
      verification.hidden_edits[name] = std::move(paths);
    }
  }
  append(verification.findings, describe_unverified(obstacles));
  const std::uint64_t fetched = downloader.bytes_fetched() - fetched_before;
  verification.findings.push_back(
      {.code = Code::verified,
       .message =
           fmt::format("compared {} of {} with published wheels, and fetched {} of the wheels' {} ({:.2f} %)",
                       verdicts.size() - from_conda - obstacles.size(),
                       count_of(verdicts.size() - from_conda, "package"), human_size(fetched), human_size(wheels_size),
                       100.0 * double(fetched) / double(std::max<std::uint64_t>(wheels_size, 1)))});
  return verification;
}

}  // namespace cswbuild::resolver
