#include "pipeline/logbook.h"

#include <fmt/core.h>
#include <unistd.h>

#include "explain/difference.h"
#include "history/claims.h"
#include "pipeline/places.h"
#include "support/fs/fingerprint.h"
#include "support/text/text.h"
#include "worker/queue.h"

namespace cswbuild::pipeline {
namespace {

constexpr std::size_t most_noted_changes = 200;

std::vector<std::string> changes_since(const std::optional<std::string>& earlier,
                                       const imagebuild::Inventory& inventory) {
  std::vector<std::string> words;
  try {
    for (const explain::Change& change :
         earlier ? explain::compare_inventories(imagebuild::Inventory::parse(*earlier), inventory)
                 : std::vector<explain::Change>()) {
      words.push_back(explain::change_in_words(change));
    }
  } catch (const Error&) {
    return {};  // What was kept is damaged, and has just been replaced.
  }
  words.resize(std::min(words.size(), most_noted_changes));
  return words;
}

/// Identifies a finding across runs. A message is left out if it has figures or causes that vary from run to run.
std::string finding_key(const Finding& finding) {
  const bool varies = finding.code == Code::index_unavailable || finding.code == Code::origins_unchecked ||
                      finding.code == Code::editable_bundled;
  return Fingerprint::of(facts_of(finding.code).name)
      .with(finding.package)
      .with(varies ? "" : finding.message + finding.evidence)
      .hex();
}

}  // namespace

Error pruned_meanwhile(const registry::Location& image) {
  return {Failure::unfinished, fmt::format("a prune removed `{}` while it was being written", image.text()),
          "run the command again", Code::blob_missing};
}

Logbook::Logbook(const std::optional<fs::path>& folder, Findings& findings) : findings_(findings) {
  if (folder) {
    history_.emplace(*folder);
  }
}

Logbook::~Logbook() {
  for (const auto& [image, hold] : holds_) {
    if (hold.slurm_job.empty()) {
      history::end_hold(hold);
    }
  }
}

void Logbook::write(const std::function<void(const history::History&)>& entry) {
  try {
    if (history_ && is_writable_) {
      entry(*history_);
    }
  } catch (const Error& error) {
    is_writable_ = false;
    findings_.push_back({.code = Code::history_unusable,
                         .message = fmt::format("`cswbuild images` will not know of this run: {}", error.what()),
                         .hint = "make room there, or name another folder with `XDG_DATA_HOME`"});
  }
}

void Logbook::hold(const registry::Location& image) {
  write([&](const history::History& history) {
    if (!holds_.contains(image)) {
      holds_.emplace(image, history::take_hold(history, image, ::getpid()));
    }
    if (worker::has_slurm_in_its_environment()) {
      history.note_slurm();
    }
  });
}

std::optional<bool> Logbook::try_claim(const registry::Location& image, const registry::Location& place,
                                       std::shared_ptr<registry::Store> store, bool was_there, Level level) {
  try {
    return history_ ? std::optional(history::claim_image(*open_place(place, std::move(store), *history_), image,
                                                         was_there, *history_))
                    : std::nullopt;
  } catch (const Error& error) {
    findings_.push_back(
        {.code = Code::claim_unrecorded,
         .level = level,
         .message = fmt::format("a colleague's prune cannot see that you use `{}`: {}", history::short_name(image),
                                error.what()),
         .hint = "if others prune there, have the image given a tag, or make a copy of your own with `cswbuild copy`"});
    return std::nullopt;
  }
}

bool Logbook::claim(const registry::Location& image, const registry::Location& place,
                    std::shared_ptr<registry::Store> store, bool was_there) {
  return try_claim(image, place, std::move(store), was_there, Level::warning).value_or(true);
}

bool Logbook::claim_unbuilt(const registry::Location& image, const registry::Location& place,
                            std::shared_ptr<registry::Store> store, bool was_there) {
  const std::optional<bool> is_there = try_claim(image, place, std::move(store), was_there, Level::note);
  write([&](const history::History& history) {
    if (is_there == true && !history.info_of(image)) {  // A prune must know the place, to give the claim up.
      history.note_info({.image = image, .place = place, .was_there = was_there});
    }
    history.note_use(image, history::now());
  });
  return is_there.value_or(true);
}

void Logbook::note_build(history::ImageInfo info, bool is_new,
                         const std::function<imagebuild::Inventory()>& take_inventory) {
  write([&](const history::History& history) {
    if (is_new) {
      history.forget_told(info.image);  // A file that the user named keeps its name whatever it holds.
    }
    // Whoever pushes an image that they had only found before makes it their own.
    if (const auto known = history.info_of(info.image);
        is_new || !known || known->venv.empty() || (known->was_there && !info.was_there)) {
      const imagebuild::Inventory inventory = take_inventory();
      const std::string series = info.venv + "\n" + (info.place ? info.place->text() : "");
      info.changes = changes_since(history.exchange_latest(series, inventory.serialise()), inventory);
      info.built = history::now();
      history.note_info(info);
    }
    history.note_use(info.image, history::now());
  });
}

void Logbook::note_job(const registry::Location& image, const fs::path& folder, pid_t process,
                       const std::optional<history::Run>& run) {
  write([&](const history::History& history) {
    history::take_hold(history, image, process);
    history.note_job(image, {history::now(), folder, environment_variable("SLURM_JOB_ID").value_or(""), run});
  });
}

Findings Logbook::tell(const registry::Location& image, const Findings& findings) {
  std::set<std::string> keys;
  std::ranges::transform(findings, std::inserter(keys, keys.end()), finding_key);
  std::set<std::string> before;
  Findings repeats = findings;
  write([&](const history::History& history) {
    before = history.exchange_told(image, keys);
    if (const auto info = history.info_of(image); info && !info->venv.empty()) {
      before.merge(history.exchange_told_of_venv(*info, keys));
    }
  });
  std::erase_if(repeats, [&](const Finding& finding) {
    return finding.level == Level::error || !before.contains(finding_key(finding));
  });
  return repeats;
}

std::vector<std::string> Logbook::tell_changes(const registry::Location& image) {
  std::vector<std::string> changes;
  write([&](const history::History& history) {
    const auto info = history.info_of(image);
    if (info && !info->changes.empty() && !history.exchange_told(image, {"changes"}).contains("changes")) {
      changes = info->changes;
    }
  });
  return changes;
}

bool has_had_job(const fs::path& history_folder, const registry::Location& image) {
  try {
    return !history::History(history_folder).record_of(image).jobs.empty();
  } catch (const Error&) {
    return false;
  }
}

}  // namespace cswbuild::pipeline
