#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "base/host/layout.h"

namespace cswbuild::base {

/// Gives each library that a process loads on this machine a place where the image's loader finds it too.
class HostLibraries {
 public:
  /// Where the venv is seen while its libraries are looked for. Nothing under it is packed.
  static constexpr std::string_view venv_mount = "/.cswbuild";

  HostLibraries(const HostLayout& layout, elf::HostView& host) : layout_(layout), host_(host) {}

  /// Says that the image has this file already, so that a link to it will do.
  void note_shipped(const Entry& entry);

  /// Places the libraries of `process`, but for those of a GPU driver, which must match the worker's kernel.
  void add(const elf::LinkMap& process);

  /// The entries that were added since the last call.
  Entries take() { return std::exchange(entries_, {}); }

  /// One that lists all the libraries so far.
  [[nodiscard]] Entry loader_cache() const;

 private:
  [[nodiscard]] std::string place_of(const elf::LoadedObject& library) const;
  void put(const std::string& path, const std::string& host_path);

  const HostLayout& layout_;
  elf::HostView& host_;
  std::unordered_map<std::string, std::string> shipped_;  ///< From this machine's path to the image's.
  std::map<std::string, std::string> placed_;             ///< From the image's path to this machine's.
  Entries entries_;
};

}  // namespace cswbuild::base
