#pragma once

#include "base/image/root_filesystem.h"

namespace cswbuild::base {

/// What an image is going to hold. The base is listed only when a question needs it. Paths are absolute.
class ImageFiles {
 public:
  /// The arguments must outlive it.
  ImageFiles(const Base& base, const std::vector<HostLayer>& host_layers, const std::vector<contents::Bundle>& bundles)
      : base_(base), host_layers_(host_layers), bundles_(bundles) {}

  /// All but the venv's own entries in the prefix.
  RootFilesystem& tree();
  void add(const Entry& entry);

  /// Whether `path` leads to something.
  bool has(std::string_view path);

  /// By a path, or by a name that is on the image's `PATH`.
  bool has_program(std::string_view name);

  /// By a path, or by a name that the image's loader finds.
  bool has_library(std::string_view name);

  /// Where to put a link so that the loader finds a library by this name: beside the C library, if that is in one of
  /// its folders. Nothing if the image has such a library already, or if its loader has no folders.
  std::optional<std::string> place_for_library(std::string_view name);

 private:
  [[nodiscard]] bool is_bundled(const std::string& path) const;
  [[nodiscard]] std::vector<std::string> folders_in(std::string_view variable) const;

  const Base& base_;
  const std::vector<HostLayer>& host_layers_;
  const std::vector<contents::Bundle>& bundles_;
  std::optional<RootFilesystem> tree_;
};

}  // namespace cswbuild::base
