#include "export/venv/skeleton.h"

#include <fmt/core.h>

#include "contents/entries.h"
#include "export/dir/tree.h"
#include "support/process.h"
#include "support/text/text.h"

namespace cswbuild::exports {
namespace {

/// "cpython 3.11". Empty if it does not run.
std::string kind_of_python(const fs::path& program) {
  const Process::Result result =
      run({program, "-I", "-S", "-c", "import sys; print(sys.implementation.name, '%d.%d' % sys.version_info[:2])"});
  return result.status == 0 ? std::string(trim(result.output)) : "";
}

}  // namespace

fs::path find_python(pyspec::MinorVersion version, const std::optional<std::string>& named) {
  const std::string wanted = version.text();
  const std::vector<std::string> names =
      named ? std::vector{*named} : std::vector<std::string>{"python" + wanted, "python3", "python"};
  std::string found;
  for (const std::string& name : names) {
    const auto program = contains(name, "/") && stat_file(name) ? fs::absolute(name) : find_program(name);
    found = program ? kind_of_python(*program) : "";
    if (program && found == "cpython " + wanted) {
      return *program;
    }
  }
  const std::string lack = !named          ? "none is on `PATH`"
                           : found.empty() ? fmt::format("`{}` cannot be run as Python", *named)
                                           : fmt::format("`{}` is {}", *named, replace_all(found, "cpython", "Python"));
  throw Error(Failure::usage, fmt::format("these packages need Python {}, and {}", wanted, lack),
              fmt::format("load a module that has it, or give `--python PATH/python{}`", wanted));
}

Skeleton::Skeleton(const fs::path& python, const VenvFolder& folder, const std::string& site_folder)
    : made_(folder.scratch() / "skeleton") {
  const Process::Result result = run({python, "-I", "-m", "venv", "--without-pip",
                                      fmt::format("--prompt={}", name_of(folder.path().native())), made_});
  if (result.status != 0) {
    throw Error(Failure::usage,
                fmt::format("`{} -m venv` failed: {}", python.native(), trim(result.errors + result.output)),
                "give `--python` another Python of that version");
  }
  if (!is_folder(made_ / site_folder)) {
    throw Error(Failure::usage,
                fmt::format("the packages belong in `{}`, where `{}` does not look", site_folder, python.native()),
                "give `--python` a Python that is free-threaded if the old one was, and otherwise not");
  }
  // Python has quoted the path for each shell. What is cut out of it here needs no quotes.
  const std::string scratch_part = made_.native().substr(folder.path().native().size());
  entries_ = read_tree(made_, 1);
  for (Entry& entry : entries_) {
    if (entry.kind == FileKind::regular) {
      entry = Entry::bytes(entry.path, replace_all(read_file(entry.host_path(), GiB), scratch_part, ""), entry.mode);
    }
  }
}

std::optional<ShippedFiles> Skeleton::files_of_pip(pyspec::MinorVersion version) const {
  if (run({made_ / "bin/python", "-I", "-m", "ensurepip", "--default-pip"}, {}, std::chrono::minutes(10)).status != 0) {
    return std::nullopt;
  }
  ShippedFiles files{.entries = read_tree(made_, 1), .spelt_root = made_, .python = version};
  std::erase_if(files.entries, [](const Entry& entry) {
    return !contains(entry.path, "/site-packages/pip") && !entry.path.starts_with(contents::under_prefix("bin/pip"));
  });
  contents::sort_without_repeats(files.entries);
  return files;
}

}  // namespace cswbuild::exports
