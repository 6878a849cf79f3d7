#pragma once

#include <optional>

#include "resolver/download/check.h"
#include "support/fs/temporary.h"

namespace cswbuild::resolver {

/// A file on its way into a folder. Its bytes so far have a second name, which outlasts a failed or killed run.
/// A later run copies from that name and never writes to it, so two runs at once need no lock.
class Arrival {
 public:
  Arrival(const PublishedFile& file, const fs::path& folder);

  /// Takes over what an earlier run left, and says whether there was anything.
  bool resume();

  /// Gives the bytes their second name.
  void keep_if_cut_off();
  void forget_part();

  void restart();
  void write(std::string_view bytes);

  /// Checks the file, and lets it appear.
  void commit();

  [[nodiscard]] std::uint64_t size() const { return check_.size(); }

 private:
  const PublishedFile& file_;
  fs::path destination_;
  fs::path part_;
  DownloadCheck check_;
  std::optional<AtomicFile> output_;
};

}  // namespace cswbuild::resolver
