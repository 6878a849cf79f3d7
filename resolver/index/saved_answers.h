#pragma once

#include <chrono>

#include "resolver/indexes.h"
#include "resolver/release.h"

namespace cswbuild::resolver {

constexpr std::chrono::hours answer_lifetime{24};
constexpr std::chrono::days answer_memory{90};  ///< For `has_had`.
constexpr std::chrono::minutes outage_lifetime{5};

/// What one index said lately, for any venv. It is one file in the cache, and holds no credentials.
class SavedAnswers {
 public:
  SavedAnswers(Cache& cache, const Index& index, std::chrono::system_clock::time_point now);
  SavedAnswers(const SavedAnswers&) = delete;
  SavedAnswers& operator=(const SavedAnswers&) = delete;
  ~SavedAnswers() = default;

  [[nodiscard]] std::optional<PublishedFiles> find(const Release& release) const;

  /// Whether the index has been seen to have this project, in any version. It learns nothing from being asked again.
  [[nodiscard]] bool has_had(const Release& release) const;

  /// Whether a run waited in vain for the index within `outage_lifetime`.
  [[nodiscard]] bool was_silent() const;
  void save_silence(bool silent);

  /// Adds what `answers` says of `releases`, beside what other runs have saved in the meantime.
  void save(const Releases& releases, const Answers& answers);

 private:
  void load();

  Cache& cache_;
  std::string name_;
  std::uint64_t now_;
  std::string text_;
  std::map<std::string_view, std::string_view> lines_;  ///< Those in `text_`, by release.
};

}  // namespace cswbuild::resolver
