#include "scanner/interpreter.h"

#include <fmt/core.h>

#include "support/fs/path.h"
#include "support/process.h"
#include "support/text/json.h"
#include "support/text/text.h"

namespace cswbuild::scanner {
namespace {

constexpr std::string_view probe_source =
#include "embedded/probe.py.inc"
    ;

/// Where `bin/python` leads. If it is a copy, the original is in the venv's `home`.
fs::path find_executable(const Environment& environment) {
  if (!environment.own_python.empty() && stat_file(environment.root / environment.own_python)) {
    return environment.root / environment.own_python;
  }
  const fs::path own = environment.root / "bin/python";
  const std::string versioned = "python" + environment.python.text();
  std::vector<fs::path> candidates{own};
  if (environment.home.is_absolute()) {
    const bool free_threaded = contains(environment.site_folders.front(), versioned + "t/");
    for (const std::string& name : {free_threaded ? versioned + "t" : versioned, {"python3"}, {"python"}}) {
      candidates.push_back(environment.home / name);
    }
  }
  for (const fs::path& candidate : candidates) {
    std::error_code error;
    fs::path real = fs::canonical(candidate, error);
    if (!error && !relative_to(real.native(), environment.root.native())) {
      return real;
    }
  }
  throw Error(Failure::usage,
              fmt::format("the Python behind `{}` is gone: `{}` has no `{}`", own.string(), environment.home.string(),
                          versioned),
              "build on the machine where the venv was made, or install that Python again");
}

std::string run_probe(const fs::path& executable) {
  const Process::Result result = run({executable, "-I", "-S", "-B", "-c", std::string(probe_source)});
  if (result.status != 0) {
    const auto complaint = split(result.errors, "\n");
    throw Error(Failure::usage,
                fmt::format("the venv's Python `{}` fails with status {}{}{}", executable.string(), result.status,
                            complaint.empty() ? "" : ": ", complaint.empty() ? "" : complaint.back()),
                "make sure that it starts in this shell; it may need a `module load` first");
  }
  return result.output;
}

pyspec::Target probed_target(const Json& facts) {
  const Json& version = facts.at("version");
  const Json& glibc = facts.at("glibc");
  return {.python = {version.at(0), version.at(1)},
          .python_patch = version.at(2),
          .free_threaded = facts.at("free_threaded"),
          .machine = facts.at("machine"),
          .glibc = glibc.size() == 2 ? std::optional(pyspec::MinorVersion{glibc.at(0), glibc.at(1)}) : std::nullopt};
}

Interpreter parse_probe(std::string_view answer, const fs::path& executable) {
  return read_json(answer, fmt::format("the answer of `{}`", executable.string()), [&](const Json& facts) {
    if (facts.at("implementation") != "cpython") {
      throw Error(Failure::usage, fmt::format("`{}` is not CPython", executable.string()),
                  "make the venv again from CPython");
    }
    Interpreter interpreter{.executable = executable,
                            .prefix = facts.at("prefix").get<std::string>(),
                            .stdlib = facts.at("stdlib").get<std::string>(),
                            .extension_folder = facts.at("extension_folder").get<std::string>(),
                            .target = probed_target(facts),
                            .magic = facts.at("magic"),
                            .cache_tag = facts.at("cache_tag")};
    for (const std::string& folder : facts.at("site_folders").get<std::vector<std::string>>()) {
      if (stat_path(folder)) {
        interpreter.system_site_folders.emplace_back(folder);
      }
    }
    return interpreter;
  });
}

Fingerprint fingerprint_if_present(const fs::path& path) {
  const auto stat = stat_path(path);
  return stat ? Fingerprint::of_file(path.native(), *stat) : Fingerprint{};
}

}  // namespace

std::string Interpreter::executable_at(std::string_view mount) const {
  return own_path.empty() ? executable.native() : join_path(mount, own_path);
}

Interpreter probe_interpreter(const Environment& environment, Memo& memo) {
  const fs::path executable = find_executable(environment);
  // The answer names the C library too, and the loader's cache changes whenever that does.
  // A module's library path may choose another libpython.
  const Fingerprint key = fingerprint_if_present(executable)
                              .with(fingerprint_if_present("/etc/ld.so.cache"))
                              .with(environment_variable("LD_LIBRARY_PATH").value_or(""));
  const auto answer = memo.get<std::string>("interpreter", key, [&] {
    std::string text = run_probe(executable);
    parse_probe(text, executable);  // An answer that is refused is not kept.
    return text;
  });
  Interpreter interpreter = parse_probe(answer, executable);
  if (interpreter.target.python != environment.python) {
    throw Error(Failure::usage,
                fmt::format("the venv was made for Python {}, but its `{}` is now Python {}", environment.python.text(),
                            executable.string(), interpreter.target.python.text()),
                "make the venv again, or build on the machine where it was made");
  }
  interpreter.own_path = environment.own_python;
  return interpreter;
}

}  // namespace cswbuild::scanner
