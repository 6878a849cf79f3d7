#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include "support/fs/file.h"

namespace cswbuild::inline support {

/// A cheap stand-in for some bytes. Equal fingerprints promise equal bytes; equal bytes may well have two
/// fingerprints. It guards against accident, not against an attacker, and never leaves the user's own cache.
struct Fingerprint {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  static Fingerprint of(std::string_view bytes);

  /// Stands for a file's bytes without reading them. A file that changed just now could change again within the
  /// same tick of the filesystem's clock, so its fingerprint holds for this process alone. A file whose times may be
  /// made up is read after all, once in a process.
  static Fingerprint of_file(std::string_view path, const FileStat& stat);

  /// The fingerprint of something that is made from this and from `more`.
  [[nodiscard]] Fingerprint with(std::string_view more) const;
  [[nodiscard]] Fingerprint with(const Fingerprint& more) const;
  [[nodiscard]] Fingerprint with(std::uint64_t more) const { return with(Fingerprint{.low = more}); }

  [[nodiscard]] std::string hex() const;
  auto operator<=>(const Fingerprint&) const = default;
};

/// Whether other bytes could have the same times, as in a squashfs that was made with `SOURCE_DATE_EPOCH`.
bool may_have_made_up_times(std::string_view path, const FileStat& stat);

/// This machine's time, in the unit of a file's dates.
std::int64_t now_ns();

/// Whether a later write is sure to change the file's ctime.
bool has_settled(const FileStat& stat, std::int64_t time_ns);

}  // namespace cswbuild::inline support

template <>
struct std::hash<cswbuild::Fingerprint> {
  std::size_t operator()(const cswbuild::Fingerprint& fingerprint) const noexcept { return fingerprint.low; }
};
