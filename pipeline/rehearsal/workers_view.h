#pragma once

#include <unordered_map>

#include "base/image_files.h"
#include "contents/editable/sources.h"
#include "pipeline/draft.h"
#include "worker/rehearsal/steps.h"

namespace cswbuild::pipeline {

/// Says which of this machine's files a worker would have, from the draft or through a mount. It refers to its
/// arguments.
class WorkersView {
 public:
  WorkersView(const Drafted& drafted, const additions::Request& additions, const RehearsalRequest& wanted, Memo& memo);

  bool lacks(const worker::Use& use);

  /// Whether the workers have this machine's own file at `path`.
  [[nodiscard]] bool is_mounted(const std::string& path) const;

  /// The files and folders of this machine that ship, and that a loader therefore cannot write in. They have no link in
  /// them.
  [[nodiscard]] const std::vector<std::string>& read_only_paths() const { return read_only_; }

  /// Empty for a path that is no package's.
  [[nodiscard]] std::string package_of(const std::string& path) const;

  /// What a worker lacks for it: its path or, if a link on a mount leads away from the mounts, where that leads.
  [[nodiscard]] std::string behind_mounted_links(const worker::Use& use) const;

  /// The option that ships it, as a shell reads it.
  [[nodiscard]] std::string option_for(const worker::Use& use) const;

 private:
  [[nodiscard]] const contents::Placement* project_of(const std::string& path) const;
  [[nodiscard]] bool is_named_in_full(const worker::Use& use) const;
  /// Whether it is of an outside package that the base has too.
  [[nodiscard]] bool is_in_base(const std::string& real_path) const;
  [[nodiscard]] bool ships(const std::string& real_path) const;

  const Drafted& drafted_;
  const RehearsalRequest& wanted_;
  Memo& memo_;
  std::vector<std::string> mounts_;              ///< As they were named, and behind their links.
  std::set<std::string, std::less<>> unlisted_;  ///< Folders that are on Python's path here, and not on a worker.
  std::vector<std::string> read_only_;
  base::ImageFiles image_;
  contents::Placements editables_;
  std::unordered_map<std::string_view, std::string_view> owners_;
  std::set<std::string, std::less<>> shipped_;  ///< The sources of editables and of included code, which move together.
  std::vector<std::string> pointed_at_;         ///< The sources of additions that a variable leads to.
};

}  // namespace cswbuild::pipeline
