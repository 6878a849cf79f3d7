#include "history/prune_notice.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>
#include <thread>

#include "support/text/text.h"

namespace cswbuild::history {
namespace {

using std::chrono::steady_clock;

constexpr std::string_view notice_start = "csw-pruning-";
constexpr std::chrono::seconds time_for_removals(40);
constexpr std::chrono::seconds longest_notice(60);

std::vector<std::string> notices_among(std::vector<std::string> tags) {
  std::erase_if(tags, [](const std::string& tag) { return !tag.starts_with(notice_start); });
  return tags;
}

/// A notice has its time in its name. Clocks may disagree, so only one that is far too old is passed over at once.
bool is_long_dead(std::string_view notice) {
  const auto seconds = parse_unsigned(notice.substr(notice_start.size(), notice.rfind('-') - notice_start.size()));
  return now() - Time(std::chrono::seconds(static_cast<std::uint32_t>(seconds.value_or(0)))) > std::chrono::hours(1);
}

/// Returns those that are still up when the wait is over.
std::vector<std::string> wait_for(registry::Store& store, std::vector<std::string> notices) {
  const auto give_up = steady_clock::now() + longest_notice;
  const auto is_gone = [&](const std::string& notice) { return !store.find_digest(notice); };
  for (std::chrono::milliseconds pause(20);
       !std::ranges::all_of(notices, is_long_dead) && steady_clock::now() < give_up;
       pause = std::min(pause * 2, std::chrono::milliseconds(1000))) {
    std::this_thread::sleep_for(pause);
    std::erase_if(notices, is_gone);
  }
  return notices;
}

}  // namespace

PruneNotice::PruneNotice(registry::Store& store) : store_(store) {
  store_.remove_manifest(registry::Digest::of("no manifest"));
  while (put_up()) {
    std::vector<std::string> others = notices_among(store_.list_tags());
    std::erase(others, tag_);
    if (others.empty()) {
      return;
    }
    // Two prunes that see each other both step back, and the pause lets one of them return first.
    store_.remove_manifest(digest_);
    std::this_thread::sleep_for(std::chrono::milliseconds(std::random_device()() % 200));
    for (const std::string& dead : wait_for(store_, others)) {
      if (const auto digest = store_.find_digest(dead)) {
        store_.remove_manifest(*digest);
      }
    }
  }
}

PruneNotice::~PruneNotice() {
  try {
    store_.remove_manifest(digest_);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next prune takes it down.
  }
}

/// False if the registry refuses it. A full quota does that, just when a prune is needed, so the prune goes on.
bool PruneNotice::put_up() {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(now()).time_since_epoch().count();
  tag_ = fmt::format("{}{}-{:08x}", notice_start, seconds, std::random_device()());
  const registry::RawManifest notice = registry::make_index({}, {{"cswbuild.prune-notice.v1", tag_}});
  digest_ = notice.digest();
  deadline_ = steady_clock::now() + time_for_removals;
  try {
    store_.put_manifest(notice, {tag_}, {});
    return true;
  } catch (const Error& error) {
    if (error.code() == Code::network) {
      throw;
    }
    return false;
  }
}

std::vector<std::string> await_prunes(registry::Store& store) {
  std::vector<std::string> tags = store.list_tags();
  const std::vector<std::string> notices = notices_among(tags);
  if (std::ranges::all_of(notices, is_long_dead)) {
    return tags;
  }
  wait_for(store, notices);
  return store.list_tags();
}

}  // namespace cswbuild::history
