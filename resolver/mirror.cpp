#include "resolver/mirror.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <map>

#include "pyspec/version.h"
#include "resolver/download.h"
#include "resolver/mirror/index.h"
#include "resolver/mirror/plan.h"
#include "resolver/mirror/repack.h"
#include "resolver/wheel_choice.h"
#include "scanner/edits.h"
#include "support/fs/file.h"
#include "support/fs/temporary.h"
#include "support/held.h"
#include "support/text/encoding.h"
#include "support/text/text.h"
#include "support/threads/parallel.h"

namespace cswbuild::resolver {
namespace {

struct MirrorOutcome {
  MirrorAction action = MirrorAction::lacking;
  std::string file;
  std::optional<Finding> finding;
};

std::string machine_in_words(const pyspec::Target& target) {
  return fmt::format("Python {} on {}{}", target.python.text(), target.machine,
                     target.glibc ? " with glibc " + target.glibc->text() : "");
}

std::string versions_in_words(const Release& release) {
  return release.range ? fmt::format("`{}{}`", release.name, release.version) : release.version;
}

std::string why_no_wheel(const WheelNeed& need) {
  switch (need.origin) {
    case Origin::editable:
      return "it is editable";
    case Origin::url:
      return "it was installed from a URL or a path";
    case Origin::index:
      return "none is published for " + machine_in_words(need.target);
    default:
      return need.release.range ? "no index has such a version" : "no index has this version";
  }
}

MirrorOutcome lacking_wheel(const WheelNeed& need, std::string_view obstacle) {
  const bool editable = need.origin == Origin::editable;
  const std::string_view hint = editable ? "carry its source over, and run `pip install -e` there"
                                : need.installed != nullptr && obstacle.empty()
                                    ? "`--repack` makes one of its installed files"
                                    : "build one with `pip wheel`, put it in the folder, and run this again";
  return {.finding = Finding{.code = Code::no_wheel_to_mirror,
                             .package = need.release.name,
                             .message = fmt::format("there is no wheel of {}: {}{}{}", versions_in_words(need.release),
                                                    why_no_wheel(need), obstacle.empty() || editable ? "" : ", and ",
                                                    editable ? "" : obstacle),
                             .hint = std::string(hint)}};
}

MirrorOutcome failed_wheel(const WheelNeed& need, const Error& cause) {
  return {.action = MirrorAction::failed,
          .file = need.wheel ? need.wheel->name : "",
          .finding = Finding{
              .code = Code::not_mirrored, .package = need.release.name, .message = cause.what(), .hint = cause.hint()}};
}

Error pinned_hash_differs(const WheelNeed& need) {
  return {Failure::unfinished,
          fmt::format("no wheel of {} for {} has a hash that the requirements file allows", need.release.version,
                      machine_in_words(need.target)),
          "find out why the index has other files, before you change `--hash`"};
}

/// Meets needs, on many threads at once.
class MirrorFiller {
 public:
  MirrorFiller(const scanner::Environment& environment, const MirrorOptions& options, Downloader& downloader,
               Memo& memo)
      : environment_(environment),
        repack_(options.repack),
        folder_(fs::absolute(held(options.resolve.wheel_cache))),
        downloader_(downloader),
        memo_(memo) {}

  MirrorOutcome meet(const WheelNeed& need) {
    try {
      return need.wheel ? fetch(need) : do_without_index(need);
    } catch (const Error& error) {
      return failed_wheel(need, error);
    }
  }

 private:
  MirrorOutcome fetch(const WheelNeed& need) {
    const PublishedFile& file = held(need.wheel);
    const fs::path path = folder_ / file.name;
    const bool there =
        downloader_.is_at(file, path) && has_pinned_hash(path, need) && (!file.hash.empty() || is_zip(path));
    if (!there && file.hash.starts_with("sha256=")) {
      downloader_.fetch_into(file, folder_);
    } else if (!there) {
      fetch_unvouched(need);
    }
    MirrorOutcome outcome{there ? MirrorAction::kept : MirrorAction::fetched, file.name};
    if (need.installed != nullptr && !recreates(path, *need.installed).value_or(true)) {
      outcome.finding =
          Finding{.code = Code::wheel_differs,
                  .package = need.release.name,
                  .message = fmt::format("the published `{}` is another build than the installed one", file.name),
                  .hint = "a venv made from the folder gets the published files; reinstall it here to have the same"};
    }
    return outcome;
  }

  /// The index gives no SHA-256, so the file is looked at before anyone can see it.
  void fetch_unvouched(const WheelNeed& need) {
    const TemporaryDirectory aside(folder_);
    const fs::path path = downloader_.fetch_into(held(need.wheel), aside.path());
    if (!has_pinned_hash(path, need)) {
      throw pinned_hash_differs(need);
    }
    if (!is_zip(path)) {
      throw Error(Failure::unfinished, fmt::format("`{}` is no whole wheel", Url::parse(held(need.wheel).url).shown()));
    }
    const fs::path destination = folder_ / held(need.wheel).name;
    if (std::rename(path.c_str(), destination.c_str()) != 0) {
      throw Error::system("write", destination, errno);
    }
  }

  MirrorOutcome do_without_index(const WheelNeed& need) {
    if (need.refused_by_hashes) {
      throw pinned_hash_differs(need);
    }
    if (need.origin == Origin::unchecked) {
      throw Error(Failure::unfinished, "no index could say whether it is published",
                  "name one that answers with `--index-url`; the wheel cache itself does not count");
    }
    if (need.origin == Origin::editable) {
      return lacking_wheel(need, {});
    }
    const std::string obstacle =
        need.installed != nullptr ? obstacle_to_repacking(environment_, *need.installed, memo_) : "";
    const bool may_repack = repack_ && need.installed != nullptr && obstacle.empty();
    if (const auto name = already_in_folder(need); name && !(may_repack && is_repacked(*name))) {
      return {MirrorAction::kept, *name};
    }
    if (!may_repack) {
      return lacking_wheel(need, obstacle);
    }
    const RepackedWheel wheel = repack(environment_, *need.installed, folder_, memo_);
    return {wheel.written ? MirrorAction::repacked : MirrorAction::kept, wheel.name};
  }

  /// A wheel that someone built and put there, or that an earlier run repacked.
  std::optional<std::string> already_in_folder(const WheelNeed& need) {
    const KeepFile is_own = need.release.own_files();
    for (const std::string& name : names_in(folder_)) {
      const fs::path path = folder_ / name;
      if (is_own(name) && best_wheel({{.name = name}}, need.target) != nullptr && has_pinned_hash(path, need) &&
          (need.installed != nullptr ? recreates(path, *need.installed).value_or(false) : is_zip(path))) {
        return name;
      }
    }
    return std::nullopt;
  }

  /// Nothing for a wheel that `Wheel` refuses. pip is more lenient, and may well install it.
  [[nodiscard]] std::optional<bool> recreates(const fs::path& wheel, const scanner::Distribution& installed) const {
    try {
      return installs_as(Wheel(RandomAccess::file(wheel)), environment_, installed);
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  bool has_pinned_hash(const fs::path& path, const WheelNeed& need) {
    const auto file = Entry::on_disk(path);
    return need.hashes.empty() ||
           (file && std::ranges::count(need.hashes, "sha256=" + to_hex(memo_.sha256_of(*file))) > 0);
  }

  static bool is_zip(const fs::path& path) {
    try {
      const Zip zip(RandomAccess::file(path));
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  const scanner::Environment& environment_;
  bool repack_;
  fs::path folder_;
  Downloader& downloader_;
  Memo& memo_;
};

/// Adds what became of a need, unless it repeats what is said already: a venv and a pin often mean the same wheel.
void note_outcome(const WheelNeed& need, MirrorOutcome outcome, Mirror& mirror) {
  if (outcome.finding && std::ranges::count(mirror.findings, *outcome.finding) == 0) {
    mirror.findings.push_back(std::move(*outcome.finding));
  }
  const bool known = std::ranges::any_of(mirror.wheels, [&](const MirroredWheel& wheel) {
    return wheel.name == need.release.name && wheel.file == outcome.file &&
           (wheel.action == outcome.action ? pyspec::same_version(wheel.version, need.release.version)
                                           : outcome.action == MirrorAction::kept);
  });
  if (!known) {
    mirror.wheels.push_back({need.release.name, need.release.version, outcome.action, std::move(outcome.file)});
  }
}

Findings edits_left_behind(const scanner::Edits& edits) {
  Findings findings;
  for (const auto& [name, paths] : edits) {
    findings.push_back({.code = Code::edits_not_mirrored,
                        .package = name,
                        .message = fmt::format("no wheel holds the hand edits to {}", quoted_list(paths)),
                        .hint = "make them again in the new venv, or carry the image over with `cswbuild copy`"});
  }
  return findings;
}

}  // namespace

std::string_view action_name(MirrorAction action) {
  switch (action) {
    case MirrorAction::fetched:
      return "fetched";
    case MirrorAction::kept:
      return "kept";
    case MirrorAction::repacked:
      return "repacked";
    case MirrorAction::lacking:
      return "lacking";
    case MirrorAction::failed:
      break;
  }
  return "failed";
}

Mirror fill_mirror(const scanner::Environment& environment, const scanner::Interpreter& interpreter,
                   const MirrorOptions& options, Cache& cache, Memo& memo, const Connect& connect) {
  MirrorPlan plan = plan_mirror(environment, interpreter, options, cache, memo, connect);
  Mirror mirror{.folder = held(options.resolve.wheel_cache), .findings = std::move(plan.findings)};
  append(mirror.findings, edits_left_behind(scanner::find_edits(environment, memo, options.jobs)));

  // The needs of one project are met in turn, so that no file is fetched twice.
  std::map<std::string_view, std::vector<std::size_t>> by_name;
  for (std::size_t i = 0; i < plan.needs.size(); ++i) {
    by_name[plan.needs[i].release.name].push_back(i);
  }
  const std::vector<std::pair<std::string_view, std::vector<std::size_t>>> projects(by_name.begin(), by_name.end());
  Downloader downloader(environment, interpreter, options.resolve, cache, memo, connect);
  MirrorFiller filler(environment, options, downloader, memo);
  std::vector<MirrorOutcome> outcomes(plan.needs.size());
  parallel_for(projects.size(), concurrent_transfers, [&](std::size_t project) {
    for (const std::size_t i : projects[project].second) {
      outcomes[i] = filler.meet(plan.needs[i]);
    }
  });
  for (const auto& [name, needs] : projects) {
    for (const std::size_t i : needs) {
      note_outcome(plan.needs[i], std::move(outcomes[i]), mirror);
    }
  }
  mirror.fetched_bytes = downloader.bytes_fetched();
  write_mirror_index(fs::absolute(mirror.folder), memo, options.jobs);
  return mirror;
}

}  // namespace cswbuild::resolver
