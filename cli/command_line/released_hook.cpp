#include "cli/command_line/released_hook.h"

#include "cluster/job/adapter.h"
#include "support/text/text.h"

namespace cswbuild::cli {

Arguments translate_released_hook_call(Arguments arguments) {
  const auto request = environment_variable(cluster::request_variable);
  if (request && arguments.command->prepare == prepare_launch) {
    arguments.command = &pre_step_command();
    arguments.operands.push_back(*request);
  }
  return arguments;
}

}  // namespace cswbuild::cli
