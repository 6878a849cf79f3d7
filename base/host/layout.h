#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "elf/host_view.h"
#include "scanner/interpreter.h"

namespace cswbuild::base {

/// The host base has a merged `/usr`, whatever this machine has: each of these is a link into it.
constexpr std::array<std::string_view, 4> merged_folders = {"bin", "lib", "lib64", "sbin"};

/// The entry path, beneath no link, at which the host base has the absolute `path`.
std::string merged_path(std::string_view path);

/// Where this machine's Python goes in the host base. Paths in the image are spelt as entries spell them.
struct HostLayout {
  std::string host_prefix;  ///< A real path.
  std::string prefix;       ///< `usr` for the system's Python, else `usr/local`.
  std::string executable;
  std::string stdlib;
  std::string extension_folder;
  std::string library_folder;  ///< One that the loader searches without `ld.so.cache`.
  elf::ElfFacts program;

  /// It is an error if the interpreter is no ELF program.
  static HostLayout of(const scanner::Interpreter& interpreter, elf::HostView& host);

  /// The place of a real path under `host_prefix`.
  [[nodiscard]] std::optional<std::string> relocated(std::string_view host_path) const;
};

}  // namespace cswbuild::base
