#include "resolver/settings/pip_default.h"

#include "support/archive/zip.h"
#include "support/fs/file.h"
#include "support/process.h"
#include "support/text/text.h"

namespace cswbuild::resolver {
namespace {

constexpr std::string_view pip_index_module = "pip/_internal/models/index.py";
constexpr std::size_t pip_module_size_limit = 64 * KiB;

/// The module names the site, and its class adds `simple`. Empty where it does not.
std::string index_in_module(std::string_view source) {
  const auto call = split_once(source, "\nPyPI = PackageIndex(");
  const auto pieces =
      call ? split(call->second.substr(0, call->second.find(')')), "\"'") : std::vector<std::string_view>();
  for (const std::string_view piece : pieces) {
    if (piece.starts_with("http")) {
      return std::string(piece) + (piece.ends_with('/') ? "simple" : "/simple");
    }
  }
  return {};
}

std::string index_in_module_file(const fs::path& module) {
  return index_in_module(read_file(module, pip_module_size_limit));
}

std::string index_in_pip_wheel(const fs::path& wheel) {
  return index_in_module(Zip(RandomAccess::file(wheel)).read(pip_index_module, pip_module_size_limit));
}

/// It may be a shim or a wrapper, so only the program can say where its code is: "pip 24.0 from /a/pip (python 3.11)".
std::string index_of_pip_program(const fs::path& program) {
  const std::string output = run({program.native(), "--version"}, {}, std::chrono::seconds(10)).output;
  const auto from = split_once(output, " from ");
  if (!from) {
    return {};
  }
  const fs::path package = from->second.substr(0, from->second.rfind(" (python"));
  return index_in_module_file(package.parent_path() / pip_index_module);
}

std::optional<std::string> remembered_index(const fs::path& file, std::string (*read)(const fs::path&), Memo& memo) {
  const auto stat = stat_file(file);
  if (!stat) {
    return std::nullopt;
  }
  try {
    const auto index = memo.get<std::string>("pip-default-index", Fingerprint::of_file(file.native(), *stat),
                                             [&] { return read(file); });
    return index.empty() ? std::nullopt : std::optional(index);
  } catch (const Error&) {
    return std::nullopt;  // A broken pip is passed over for the next one.
  }
}

/// Debian and Red Hat move ensurepip's wheels out of the standard library.
std::optional<std::string> index_of_bundled_pip(const scanner::Interpreter& interpreter, Memo& memo) {
  const fs::path share = interpreter.prefix / "share";
  for (const fs::path& folder : {interpreter.stdlib / "ensurepip/_bundled", share / "python-wheels",
                                 share / ("python" + interpreter.target.python.text() + "-wheels")}) {
    for (const std::string& name : names_in_if_readable(folder)) {
      if (name.starts_with("pip-") && name.ends_with(".whl")) {
        if (auto index = remembered_index(folder / name, index_in_pip_wheel, memo)) {
          return index;
        }
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> pip_default_index(const scanner::Environment& environment,
                                             const scanner::Interpreter& interpreter, Memo& memo) {
  std::vector<fs::path> site_folders;
  site_folders.reserve(environment.site_folders.size());
  for (const std::string& folder : environment.site_folders) {
    site_folders.push_back(environment.root / folder);
  }
  append(site_folders, interpreter.system_site_folders);
  for (const fs::path& folder : site_folders) {
    if (auto index = remembered_index(folder / pip_index_module, index_in_module_file, memo)) {
      return index;
    }
  }
  if (auto index = index_of_bundled_pip(interpreter, memo)) {
    return index;
  }
  for (const std::string_view name : {"pip", "pip3"}) {
    const auto program = find_program(name);
    if (auto index = program ? remembered_index(*program, index_of_pip_program, memo) : std::nullopt) {
      return index;
    }
  }
  return std::nullopt;
}

}  // namespace cswbuild::resolver
