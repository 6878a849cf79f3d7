#include "check/base_python.h"

#include <fmt/core.h>

#include <set>

namespace cswbuild::check {
namespace {

std::string python_title(pyspec::MinorVersion version, bool free_threaded) {
  return fmt::format("{}Python {}", free_threaded ? "free-threaded " : "", version.text());
}

/// "Python 3.9, Python 3.12".
std::string python_titles_of(const base::BaseFacts& base) {
  std::set<std::pair<pyspec::MinorVersion, bool>> pythons;
  if (base.python) {
    pythons.emplace(base.target.python, base.target.free_threaded);
  }
  for (const auto& [executable, version] : base.other_pythons) {
    pythons.emplace(version, executable.ends_with('t'));
  }
  std::string titles;
  for (const auto& [version, free_threaded] : pythons) {
    titles += (titles.empty() ? "" : ", ") + python_title(version, free_threaded);
  }
  return titles;
}

Findings unfit_base(Code code, std::string message, std::string_view fix) {
  return {{.code = code, .message = std::move(message), .hint = fmt::format("{}, or use `--base host`", fix)}};
}

}  // namespace

bool is_for_linux(const registry::ImageConfig& config) {
  return config.platform.os.empty() || config.platform.os == "linux";
}

Findings check_reported_python(const base::ReportedSystem& system, const pyspec::Target& venv) {
  if (!system.python || *system.python == venv.python) {
    return {};
  }
  return {{.code = Code::base_python_version,
           .message = fmt::format("the venv needs Python {}, but the workers have reported Python {}",
                                  venv.python.text(), system.python->text()),
           .hint = fmt::format("make the venv with Python {}, or use a conda environment, which brings its own",
                               system.python->text())}};
}

Findings check_base_python(const base::Base& base, const pyspec::Target& venv) {
  if (!base.image) {
    return base.is_reported() ? check_reported_python(*base.reported, venv) : Findings();
  }
  const registry::Platform wanted = registry::Platform::of_machine(venv.machine);
  registry::Platform given = base.image->config.platform;
  if (given.architecture.empty() || given.architecture == wanted.architecture) {  // The files may belie the config.
    given.architecture = registry::Platform::of_machine(base.facts.target.machine).architecture;
  }
  if (!is_for_linux(base.image->config) || given.architecture != wanted.architecture) {
    return unfit_base(Code::base_platform,
                      fmt::format("the base image is for `{}/{}`, but the venv is for `{}/{}`", given.os,
                                  given.architecture, wanted.os, wanted.architecture),
                      fmt::format("choose a base for `{}/{}`", wanted.os, wanted.architecture));
  }
  if (base.facts.python && base.facts.target.free_threaded == venv.free_threaded) {
    return {};
  }
  const std::string python = python_title(venv.python, venv.free_threaded);
  const std::string others = python_titles_of(base.facts);
  if (others.empty()) {
    return unfit_base(Code::base_no_python, fmt::format("the base image has no Python, and the venv needs {}", python),
                      fmt::format("choose a base that has {}", python));
  }
  return unfit_base(Code::base_python_version,
                    fmt::format("the venv needs {}, but the base image has only {}", python, others),
                    fmt::format("choose a base that has {}, make the venv with a version that the base has", python));
}

}  // namespace cswbuild::check
