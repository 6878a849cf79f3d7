#include "base/host/layout.h"

#include <fmt/core.h>

#include <algorithm>

#include "elf/library_folders.h"
#include "support/fs/path.h"

namespace cswbuild::base {

std::string merged_path(std::string_view path) {
  const std::string plain = join_path("/", path).substr(1);
  const std::string_view top = std::string_view(plain).substr(0, plain.find('/'));
  return std::ranges::find(merged_folders, top) != merged_folders.end() ? "usr/" + plain : plain;
}

HostLayout HostLayout::of(const scanner::Interpreter& interpreter, elf::HostView& host) {
  const std::string executable = host.real_path(interpreter.executable.native()).value_or("/");
  const elf::ElfFacts* program = host.elf_at(executable);
  if (program == nullptr) {
    throw Error(
        Failure::usage,
        fmt::format("cannot make a base of `{}`: it is no readable ELF program", interpreter.executable.native()),
        "name an image that has this version of Python with `--base`");
  }
  HostLayout layout{
      .host_prefix = host.real_path(interpreter.own_path.empty() ? interpreter.prefix.native() : "/usr").value_or("/"),
      .program = *program};
  layout.prefix = layout.host_prefix == "/usr" ? "usr" : "usr/local";
  layout.executable = fmt::format("{}/bin/{}", layout.prefix, name_of(executable));
  layout.library_folder = merged_path(elf::default_library_folder(host, *program));

  // Python looks for `lib/python3.X` or `lib64/python3.X` above its program, wherever this machine keeps that.
  const std::string& stdlib = interpreter.stdlib.native();
  const std::string_view lib = name_of(parent_of(stdlib)) == "lib64" ? "lib64" : "lib";
  layout.stdlib = fmt::format("{}/{}/{}", layout.prefix, lib, name_of(stdlib));
  layout.extension_folder = layout.stdlib + "/lib-dynload";
  return layout;
}

std::optional<std::string> HostLayout::relocated(std::string_view host_path) const {
  const auto inside = relative_to(host_path, host_prefix);
  return inside ? std::optional(join_path(prefix, *inside)) : std::nullopt;
}

}  // namespace cswbuild::base
