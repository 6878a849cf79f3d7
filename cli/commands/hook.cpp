#include "cluster/job/hook.h"

#include <fmt/core.h>

#include "cli/commands/commands.h"
#include "cli/report/report.h"
#include "cli/settings/request.h"
#include "support/text/spelling.h"

namespace cswbuild::cli {
namespace {

std::string describe_hook(const cluster::Hook& hook) {
  const std::string& file = hook.file.native();
  switch (hook.state) {
    case cluster::HookState::installed:
      return fmt::format("the hook `{}` starts {} through `{}`", file,
                         hook.always ? "every Cerebras job, flagged or not," : "Cerebras jobs",
                         hook.program.value_or("").native());
    case cluster::HookState::outdated:
      return fmt::format("`{}` is from another version, or was edited; `cswbuild hook install` renews it", file);
    case cluster::HookState::program_missing:
      return fmt::format("`{}` names a cswbuild that is gone; `cswbuild hook install` makes it name this one", file);
    case cluster::HookState::absent:
      break;
  }
  return fmt::format("the venv has no hook; `cswbuild hook install` writes `{}`", file);
}

}  // namespace

void hook_command(const Call& call) {
  const std::string& action = call.operands.at(0);
  const std::vector<std::string_view> actions{"install", "remove", "status"};
  if (std::ranges::find(actions, action) == actions.end()) {
    const auto meant = nearest(action, actions);
    throw Error(Failure::usage, fmt::format("`hook` has no action `{}`", action),
                meant && action != "uninstall" ? fmt::format("did you mean `{}`?", *meant)
                                               : "give `install`, `remove` or `status`");
  }
  const fs::path venv = venv_request(call.settings).real_path;
  if (action == "install") {
    // To renew a hook is not to undo its `--always`.
    const Switch& always = call.settings.always;
    cluster::install_hook(venv, fs::read_symlink("/proc/self/exe"),
                          always.is_default ? cluster::find_hook(venv).always : always.value);
  }
  if (action == "remove" && call.settings.dry_run.value) {
    call.report.summary.push_back(fmt::format("nothing is removed, since {} is set", call.settings.dry_run.source));
  }
  const bool removed = action == "remove" && !call.settings.dry_run.value && cluster::remove_hook(venv);

  const cluster::Hook hook = cluster::find_hook(venv);
  call.report.fields["hook"] = {{"state", cluster::state_name(hook.state)},
                                {"always", hook.always},
                                {"file", hook.file.native()},
                                {"program", hook.program.value_or("").native()}};
  call.report.summary.push_back(removed ? fmt::format("removed `{}`", hook.file.native()) : describe_hook(hook));
  call.report.text = fmt::format("{}\n", cluster::state_name(hook.state));
}

}  // namespace cswbuild::cli
