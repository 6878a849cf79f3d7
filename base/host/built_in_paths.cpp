#include "base/host/built_in_paths.h"

#include <fmt/core.h>

#include "support/process.h"
#include "support/text/json.h"
#include "support/text/text.h"

namespace cswbuild::base {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BuiltInPaths, ca_file, ca_folder, zone_folders)

namespace {

constexpr const char* built_in_paths_py =
#include "embedded/host/built_in_paths.py.inc"
    ;

/// Stands for the interpreter, and for what decides which OpenSSL it loads.
Fingerprint built_in_paths_key(const std::string& executable) {
  Fingerprint key = Fingerprint::of(environment_variable("LD_LIBRARY_PATH").value_or(""));
  for (const char* path : {executable.c_str(), "/etc/ld.so.cache"}) {
    key = key.with(Fingerprint::of_file(path, stat_path(path).value_or(FileStat{})));
  }
  return key;
}

std::string ask_for_built_in_paths(const std::string& executable) {
  Process::Result result = run({executable, "-I", "-S", "-B", "-c", built_in_paths_py});
  if (result.status != 0) {
    const auto complaint = split(result.errors, "\n");
    throw Error(Failure::usage,
                fmt::format("cannot make a base of `{}`: {}", executable,
                            complaint.empty() ? "it fails to start" : complaint.back()),
                "repair that Python, or name an image that has its version with `--base`");
  }
  return std::move(result.output);
}

}  // namespace

BuiltInPaths probe_built_in_paths(const scanner::Interpreter& interpreter, Memo& memo) {
  const std::string& executable = interpreter.executable.native();
  return memo.get<BuiltInPaths>("built-in-paths", built_in_paths_key(executable), [&] {
    return read_json(ask_for_built_in_paths(executable), fmt::format("the answer of `{}`", executable),
                     [](const Json& json) { return json.get<BuiltInPaths>(); });
  });
}

}  // namespace cswbuild::base
