// What the cache holds, which a disk may have damaged.

#include <chrono>
#include <stdexcept>

#include "base/base.h"
#include "resolver/index/saved_answers.h"
#include "support/cache/memo.h"
#include "support/cache/serialise.h"
#include "support/fs/leftovers.h"
#include "targets.h"

namespace cswbuild::fuzz {
namespace {

/// Gives the one value that a cache holds these bytes, with a checksum that suits them.
void replace_value(Cache& cache, std::string_view bytes) {
  for (const auto& file : fs::recursive_directory_iterator(cache.root())) {
    if (file.is_regular_file() && file.file_size() > 0) {
      cache.put(file.path().parent_path().filename().native(), file.path().filename().native(), bytes);
      return;
    }
  }
  throw std::logic_error("the cache holds no value");
}

void fuzz_cache_file(std::string_view input) {
  Cache cache(as_file("cache/section/name", input).parent_path().parent_path());
  const auto value = cache.get("section", "name");
  check_law("what is damaged is reported", [&] { return value.has_value() == cache.take_findings().empty(); });
}

void fuzz_cached_facts(std::string_view input) {
  const std::string bytes = serialise(deserialise<base::BaseFacts>(input));
  check_law("they read back", [&] { return serialise(deserialise<base::BaseFacts>(bytes)) == bytes; });
}

void fuzz_memo(std::string_view input) {
  Cache cache(std::nullopt);
  const auto use = [&](std::string_view question) {
    Memo memo(cache, "a");
    memo.get<std::string>(question, Fingerprint::of("b"), [] { return std::string("c"); });
    memo.save();
  };
  use("first");
  replace_value(cache, input);
  use("second");
}

void fuzz_saved_answers(std::string_view input) {
  Cache cache(std::nullopt);
  const resolver::Index index{.url = Url::parse("https://index.example/simple/")};
  const resolver::Release release{.name = "a", .version = "1"};
  const auto now = std::chrono::system_clock::from_time_t(1000);
  resolver::SavedAnswers(cache, index, now).save({release}, {{"a", {}}});
  replace_value(cache, input);
  const resolver::SavedAnswers saved(cache, index, now);
  expect_parsed(saved.has_had(release) && saved.find(release));
}

/// The input is what follows the machine in the name of a lock's owner.
void fuzz_lock_owner(std::string_view input) {
  check_law("another machine's owner may be alive",
            [&] { return !owner_has_ended(".cswbuild-partial-elsewhere-" + std::string(input)); });
  const std::string own = new_partial_name();
  const std::string owner = own.substr(0, own.rfind('-', own.rfind('-') - 1) + 1) + std::string(input);
  owner_has_ended(owner);
  expect_parsed(is_partial_name(owner));
  check_law("its file lies beside the lock", [&] { return (fs::path("folder") / owner).parent_path() == "folder"; });
}

}  // namespace

std::vector<Target> cache_targets() {
  const base::BaseFacts facts{.folders = {{"opt", {}}}, .distributions = {{"a", "1", {"b>=2"}}}};
  const std::string memo_row = std::string(sizeof(Fingerprint), 'k') + std::string("\0\0\1\0\1\0\0\0v", 9);
  return {
      {"cache-file", fuzz_cache_file, {"value" + Fingerprint::of("value").with("name").hex()}},
      {"cached-facts", fuzz_cached_facts, {serialise(facts)}},
      {"lock-owner", fuzz_lock_owner, {"42-0123456789abcdef"}},
      {"memo", fuzz_memo, {memo_row + memo_row}},
      {"saved-answers", fuzz_saved_answers, {"a==1\t1000\ta-1.tar.gz\thttps://a.example/a\tsha256=00\t1\t!b\t\n"}},
  };
}

}  // namespace cswbuild::fuzz
