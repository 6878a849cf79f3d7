#include "cluster/job/hook.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>

#include "cluster/job/program.h"
#include "pyspec/startup.h"
#include "scanner/listing.h"
#include "scanner/pyvenv.h"
#include "support/fs/temporary.h"
#include "support/text/text.h"

namespace cswbuild::cluster {
namespace {

constexpr int hook_format = 3;
constexpr std::string_view always_line = "# Every job counts as flagged, unless it turns the flag off.\n";
constexpr std::uint64_t largest_hook = 1U << 20U;

/// Every start of Python runs this. Any may come to import the Cerebras client, so all get the finder for it. Only one
/// that has some word of a job among its arguments loads a module.
constexpr std::string_view hook_statement = R"(
watch()
if sys.argv[1:]:
    exec(sources["recognise"])
    if job_words(sys.argv[1:]):
        load("recognise", "hook").start()
)";

/// Python runs a venv's `.pth` files twice. The second time, the finder is in place and there is nothing to do.
std::string hook_text(const fs::path& program, bool always) {
  return fmt::format(
      "# cswbuild hook, format {}: runs the pre-step of a Cerebras job. `cswbuild hook remove` takes it away.\n{}"
      "import sys; getattr(sys.path_hooks[0], '__name__', '') == 'cswbuild_finder' or {}\n",
      hook_format, always ? always_line : "",
      program_expression((always ? "\nalways = True" : "") + std::string(hook_statement), program));
}

/// The cswbuild that the hook would run. The candidates are those of `programs` in hook.py, in the same order.
std::optional<fs::path> program_for_hook(const fs::path& named, const fs::path& venv) {
  std::vector<fs::path> candidates{named, fs::absolute(venv) / "bin/cswbuild"};
  const std::string search_path = environment_variable("PATH").value_or("");
  for (const std::string_view folder : split(search_path, ":")) {
    candidates.push_back(fs::path(folder) / "cswbuild");
  }
  for (const fs::path& candidate : candidates) {
    const auto stat = candidate.is_absolute() ? stat_path(candidate) : std::nullopt;
    if (stat && stat->kind == FileKind::regular && ::access(candidate.c_str(), X_OK) == 0) {
      return candidate;
    }
  }
  return std::nullopt;
}

fs::path hook_file_of(const fs::path& venv) {
  Memo memo;
  return scanner::site_folders_on_disk(scanner::read_pyvenv(venv, memo)).front() / scanner::hook_file_name;
}

}  // namespace

std::string_view state_name(HookState state) {
  switch (state) {
    case HookState::installed:
      return "installed";
    case HookState::outdated:
      return "outdated";
    case HookState::program_missing:
      return "program-missing";
    case HookState::absent:
      break;
  }
  return "absent";
}

Hook find_hook(const fs::path& venv) {
  Hook hook{.file = hook_file_of(venv)};
  if (const auto text = read_file_if_present(hook.file, largest_hook)) {
    const fs::path named = program_named_in(*text);
    hook.program = program_for_hook(named, venv);
    hook.state = hook.program ? HookState::installed : HookState::program_missing;
    hook.always = contains(*text, always_line);
    if (*text != hook_text(named, hook.always)) {
      hook.state = HookState::outdated;
    }
    // `cswbuild_finder` is the function of start.py that loads the adapter.
    hook.loads_adapter = hook.program && contains(*text, "cswbuild_finder");
  }
  return hook;
}

void install_hook(const fs::path& venv, const fs::path& program, bool always) {
  const fs::path file = hook_file_of(venv);
  const fs::path folder = file.parent_path();
  if (::access(folder.c_str(), W_OK) != 0) {
    throw Error(Failure::usage, Error::system("write in", folder, errno).what(),
                "ask the venv's owner to install the hook, or start jobs with `cswbuild launch -- python run.py ...`");
  }
  const std::string text = hook_text(program, always);
  Memo memo;
  auto files = pyspec::start_files(scanner::hook_file_name, text, scanner::read_pyvenv(venv, memo).python);
  files.emplace(scanner::hook_file_name, text);
  for (const auto& [name, content] : files) {
    write_file(folder / name, content);
    // Python passes over a `.pth` file that it cannot read, so whoever can use the venv must be able to read this one.
    fs::permissions(folder / name, fs::status(folder).permissions() & (fs::perms::group_read | fs::perms::others_read),
                    fs::perm_options::add);
  }
}

bool remove_hook(const fs::path& venv) {
  const fs::path folder = hook_file_of(venv).parent_path();
  bool removed = false;
  for (const std::string_view name : scanner::hook_file_names) {
    if (::unlink((folder / name).c_str()) == 0) {
      removed = true;
    } else if (errno != ENOENT) {
      throw Error::system("remove", folder / name, errno);
    }
  }
  return removed;
}

}  // namespace cswbuild::cluster
