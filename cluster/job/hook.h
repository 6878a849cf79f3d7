#pragma once

#include <optional>
#include <string_view>

#include "support/error.h"

namespace cswbuild::cluster {

// The hook is one `.pth` file in a venv. It makes a job start as `cswbuild launch`, and gives every start the adapter.

enum class HookState { absent, installed, outdated, program_missing };

/// "absent", "installed", "outdated" or "program-missing".
std::string_view state_name(HookState state);

struct Hook {
  fs::path file;  ///< Where it is, or would be.
  HookState state = HookState::absent;
  bool always = false;              ///< Whether it was installed with `--always`.
  std::optional<fs::path> program;  ///< What a job would run, if it had this process's `PATH`.
  bool loads_adapter = false;       ///< True of an outdated hook too, unless it is that of release 0.1.
};

/// Here and below, a path that is no supported venv is a usage error.
Hook find_hook(const fs::path& venv);

/// Replaces any earlier hook, in one step. `program` is absolute.
void install_hook(const fs::path& venv, const fs::path& program, bool always = false);

/// Whether there was one.
bool remove_hook(const fs::path& venv);

}  // namespace cswbuild::cluster
