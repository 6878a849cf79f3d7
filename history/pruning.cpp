#include "history/pruning.h"

#include <fmt/core.h>

#include <algorithm>

#include "history/claims.h"
#include "support/finally.h"
#include "support/text/text.h"

namespace cswbuild::history {
namespace {

/// What is to become of an image that the rules let go of.
struct Verdict {
  KnownImage image;
  std::optional<Release> release;  ///< Unset if nothing is to change.
  std::string reason_to_keep;      ///< Empty if the image goes.
};

struct Verdicts {
  std::vector<Verdict> all;
  std::string doubt;
};

/// The claims on an image that this prune may give up.
std::set<std::string> releasable_claims(const KnownImage& image, const Rules& rules, const std::string& own) {
  std::set<std::string> claims = image.stored.claimants;
  std::erase_if(claims, [&](const std::string& claimant) {
    return rules.departed_user ? user_of(claimant) != as_claim_user(*rules.departed_user)
                               : claimant != own && !(claimant == unknown_claimant && image.is_own);
  });
  return claims;
}

bool rules_let_go(const KnownImage& image, std::size_t rank, const Rules& rules) {
  return (rules.keep || rules.older_than) && (!rules.keep || rank >= *rules.keep) &&
         (!rules.older_than || now() - image.record.last_used >= *rules.older_than);
}

/// The grace covers the jobs that cannot be seen: those of earlier versions, and those started without cswbuild.
std::string reason_for_grace(const KnownImage& image, std::chrono::days grace, const Uses& uses) {
  const Record& record = image.record;
  if (const std::string* job = uses.unconfirmed_holder(image.info.image);
      job != nullptr && now() - record.last_used < grace) {
    return fmt::format("Slurm job {} took it in the last {} days, and may still run", *job, grace.count());
  }
  if (!record.jobs.empty() && now() - record.jobs.back().started < grace) {
    return fmt::format("a job was given it in the last {} days", grace.count());
  }
  if (!record.info && now() - std::max(record.last_used, record.first_seen) < grace) {
    return fmt::format("its jobs are not on record, and one may have been given it in the last {} days", grace.count());
  }
  return {};
}

/// Why this user's claim on an image must stay, or nothing.
std::string reason_to_hold_on(const KnownImage& image, const Rules& rules, const Uses& uses) {
  if (!image.stored.kept_by.empty()) {
    return image.stored.kept_by + " leads to it";
  }
  if (image.record.is_held_by_another_version) {
    return "another version of cswbuild is using it";
  }
  if (!image.info.place && image.record.jobs.empty()) {
    return "you gave that file its name";
  }
  std::string reason = uses.reason_to_keep(image.stored);
  reason = reason.empty() ? uses.doubt() : reason;
  return reason.empty() && !rules.departed_user ? reason_for_grace(image, rules.grace, uses) : reason;
}

/// Settles a verdict whose release has its claimants.
void decide(Verdict& verdict, Release release, const Rules& rules, const Uses& uses) {
  const StoredImage& stored = verdict.image.stored;
  std::set<std::string> others;
  std::ranges::set_difference(stored.claimants, release.claimants, std::inserter(others, others.end()));
  verdict.reason_to_keep = reason_to_hold_on(verdict.image, rules, uses);
  if (!verdict.reason_to_keep.empty()) {
    return;
  }
  if (!others.empty()) {
    verdict.reason_to_keep = describe_claimants(others);
  } else if (!stored.may_be_removed) {
    verdict.reason_to_keep = "only its owner has the permissions to remove it";
  }
  release.removes_image = verdict.reason_to_keep.empty();
  verdict.release = std::move(release);
}

Verdicts judge(Place& place, const Pruner& pruner) {
  const Rules& rules = pruner.rules;
  std::optional<Uses> uses;  // Slurm is asked only if an image may go.
  std::optional<std::string> own;
  Verdicts verdicts;
  std::size_t rank = 0;
  for (KnownImage& image : take_stock(place, Place::Tags::followed, pruner.history, pruner.memo, pruner.progress)) {
    own = own || image.stored.claimants.empty() ? own : own_claimant(pruner.history);
    Release release{image.stored.info.image, releasable_claims(image, rules, own.value_or(""))};
    const bool is_ours =
        image.stored.claimants.empty() ? image.is_own && !rules.departed_user : !release.claimants.empty();
    if ((rules.venv && image.info.venv != rules.venv) ||
        !(rules.departed_user ? is_ours : rules_let_go(image, is_ours ? rank++ : SIZE_MAX, rules))) {
      continue;
    }
    Verdict& verdict =
        verdicts.all.emplace_back(Verdict{std::move(image), std::nullopt, "it is not known to be yours"});
    if (is_ours) {
      const Uses& current = uses ? *uses : uses.emplace(pruner.history, pruner.uses);
      decide(verdict, std::move(release), rules, current);
      verdicts.doubt = verdict.reason_to_keep == current.doubt() ? current.doubt() : verdicts.doubt;
    }
  }
  return verdicts;
}

std::vector<Release> releases_of(const Verdicts& verdicts) {
  std::vector<Release> releases;
  for (const Verdict& verdict : verdicts.all) {
    if (verdict.release) {
      releases.push_back(*verdict.release);
    }
  }
  return releases;
}

std::set<Location> removed_by(const std::vector<Release>& releases, bool only_done) {
  std::set<Location> images;
  for (const Release& release : releases) {
    if (release.removes_image && (release.is_done || !only_done)) {
      images.insert(release.image);
    }
  }
  return images;
}

/// An image that others keep is theirs from now on, even if its record says that this user first published it.
void update_history(const KnownImage& image, const Release& release, const History& history) {
  if (release.removes_image) {
    history.forget(release.image);
  } else if (auto info = image.record.info) {
    info->was_there = true;
    history.note_info(*info);
  }
}

/// Adds to `pruned` what has been done, and what stays. `releases` are those of the `verdicts`, in their order.
void report(Verdicts verdicts, const std::vector<Release>& releases, const Pruner& pruner, Pruned& pruned) {
  pruned.doubt = verdicts.doubt.empty() ? pruned.doubt : verdicts.doubt;
  auto release = releases.begin();
  for (Verdict& verdict : verdicts.all) {
    const Release* done = verdict.release ? &*release++ : nullptr;
    if (done != nullptr && !done->is_done) {
      continue;
    }
    if (done != nullptr && !pruner.is_dry_run) {
      update_history(verdict.image, *done, pruner.history);
    }
    if (verdict.reason_to_keep.empty()) {
      pruned.removed.push_back(std::move(verdict.image));
    } else {
      pruned.kept.push_back({verdict.image.info.image, verdict.reason_to_keep});
    }
  }
}

/// Judges the images again while nobody can claim or hold one, and acts. False if the deadline came first.
bool prune_until(Deadline deadline, Place& place, const Pruner& pruner, Pruned& pruned) {
  const HistoryLock turn(pruner.history);
  const Verdicts verdicts = judge(place, pruner);
  std::vector<Release> releases = releases_of(verdicts);
  const std::set<Location> going = removed_by(releases, false);
  const std::uint64_t bytes_of_all = place.bytes_only_in(going);
  pruner.progress.images_done = 0;
  pruner.progress.images = releases.size();
  finally([&] { place.release(releases, deadline, pruner.progress); },
          [&] {
            const std::set<Location> gone = removed_by(releases, true);
            pruned.freed_bytes += gone == going ? bytes_of_all : place.bytes_only_in(gone);
            report(verdicts, releases, pruner, pruned);
          });
  if (!releases.empty() && std::ranges::none_of(releases, &Release::is_done)) {
    throw Error(Failure::unfinished, "the registry or Slurm answers so slowly that no image can be removed safely",
                "try again later");
  }
  return std::ranges::all_of(releases, &Release::is_done);
}

}  // namespace

void prune(Place& place, const Pruner& pruner, Pruned& pruned) {
  // This first look takes no lock, so a prune with nothing to do writes nothing and holds nobody up.
  const Verdicts verdicts = judge(place, pruner);
  std::vector<Release> releases = releases_of(verdicts);
  if (releases.empty() || pruner.is_dry_run) {
    std::ranges::for_each(releases, [](Release& release) { release.is_done = true; });
    pruned.freed_bytes += place.bytes_only_in(removed_by(releases, false));
    report(verdicts, releases, pruner, pruned);
    return;
  }
  for (bool is_finished = false; !is_finished;) {
    place.with_lock([&](Deadline deadline) { is_finished = prune_until(deadline, place, pruner, pruned); });
  }
}

HistoryLock::HistoryLock(const History& history) : lock_(history.lock()) {
  if (!lock_.is_held()) {
    throw Error(Failure::unfinished, "cannot lock the history, so a build might lose the image that it is using",
                "if your home folder is full, make a little room with `cswbuild cache prune`");
  }
}

std::string describe_claimants(const std::set<std::string>& claimants) {
  std::set<std::string> users;
  for (const std::string& claimant : claimants) {
    users.emplace(user_of(claimant));
  }
  return fmt::format("{} still {} it", quoted_list({users.begin(), users.end()}),
                     users.size() > 1 ? "claim" : "claims");
}

}  // namespace cswbuild::history
