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
  WorkersView(const Drafted& drafted, const additions::Request& additions, const std::vector<std::string>& mounts,
              Memo& memo);

  bool lacks(const worker::Use& use);

  /// Empty for a path that is no package's.
  [[nodiscard]] std::string package_of(const std::string& path) const;

  /// The option that ships it, as a shell reads it.
  [[nodiscard]] std::string option_for(const worker::Use& use) const;

 private:
  [[nodiscard]] const contents::Placement* project_of(const std::string& path) const;
  [[nodiscard]] bool is_mounted(const std::string& path, const std::string& real_path) const;
  /// Whether it is of an outside package that the base has too.
  [[nodiscard]] bool is_in_base(const std::string& real_path) const;
  [[nodiscard]] bool ships(const std::string& real_path) const;

  const Drafted& drafted_;
  Memo& memo_;
  std::vector<std::string> mounts_;  ///< As they were named, and behind their links.
  base::ImageFiles image_;
  contents::Placements editables_;
  std::unordered_map<std::string_view, std::string_view> owners_;
  std::set<std::string, std::less<>> shipped_;  ///< The sources of editables and of included code, which move together.
  std::vector<std::string> pointed_at_;         ///< The sources of additions that a variable leads to.
};

}  // namespace cswbuild::pipeline
