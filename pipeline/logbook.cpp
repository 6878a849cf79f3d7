#include "pipeline/logbook.h"

#include <fmt/core.h>

#include "explain/difference.h"
#include "support/fs/fingerprint.h"
#include "support/text/text.h"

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

/// How an index fails changes from one run to the next, and is no news.
std::string key_of(const Finding& finding) {
  const bool varies = finding.code == Code::index_unavailable || finding.code == Code::origins_unchecked;
  return Fingerprint::of(facts_of(finding.code).name).with(finding.package).with(varies ? "" : finding.message).hex();
}

}  // namespace

Logbook::Logbook(const std::optional<fs::path>& folder, Findings& findings) : findings_(findings) {
  if (folder) {
    history_.emplace(*folder);
  }
}

void Logbook::write(const std::function<void(const history::History&)>& entry) {
  try {
    if (history_) {
      entry(*history_);
    }
  } catch (const Error& error) {
    history_.reset();
    findings_.push_back({.code = Code::history_unusable,
                         .message = fmt::format("`cswbuild images` will not know of this run: {}", error.what()),
                         .hint = "make room there, or name another folder with `XDG_DATA_HOME`"});
  }
}

void Logbook::claim(const std::string& image) {
  write([&](const history::History& history) {
    if (!claims_.contains(image)) {
      claims_.emplace(image, history.claim(image));
    }
  });
}

void Logbook::note_build(history::Origin origin, bool is_new,
                         const std::function<imagebuild::Inventory()>& take_inventory) {
  write([&](const history::History& history) {
    if (is_new) {
      history.forget_told(origin.image);  // A SIF keeps its name whatever it holds.
    }
    // Whoever pushes an image that they had only found before makes it their own.
    if (const auto known = history.origin_of(origin.image);
        is_new || !known || (known->was_there && !origin.was_there)) {
      const imagebuild::Inventory inventory = take_inventory();
      origin.changes =
          changes_since(history.exchange_latest(origin.venv + "\n" + origin.place, inventory.serialise()), inventory);
      origin.built = history::now();
      history.note_origin(origin);
    }
    history.note_use(origin.image, history::now());
  });
}

void Logbook::note_job(const std::string& image, const fs::path& folder) {
  write([&](const history::History& history) {
    history.note_job(image, {history::now(), folder, environment_variable("SLURM_JOB_ID").value_or("")});
  });
}

Findings Logbook::tell(const std::string& image, const Findings& findings) {
  std::set<std::string> keys;
  std::ranges::transform(findings, std::inserter(keys, keys.end()), key_of);
  std::set<std::string> before;
  Findings repeats = findings;
  write([&](const history::History& history) { before = history.exchange_told(image, keys); });
  std::erase_if(repeats, [&](const Finding& finding) {
    return finding.level == Level::error || !before.contains(key_of(finding));
  });
  return repeats;
}

}  // namespace cswbuild::pipeline
