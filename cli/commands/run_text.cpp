#include "cli/commands/run_text.h"

#include <fmt/core.h>

#include "cli/report/render.h"
#include "support/shell.h"

namespace cswbuild::cli {

std::string labelled_line(std::string_view label, std::string_view value) {
  return fmt::format("{:<10}{}\n", fmt::format("{}:", label), printable(value));
}

std::string describe_editable(const history::EditableState& editable, std::size_t digits) {
  if (editable.commit.empty()) {
    return fmt::format("`{}` at no known commit", editable.name);
  }
  const std::string_view changes = editable.dirty == true    ? "with uncommitted changes"
                                   : editable.dirty == false ? "unchanged"
                                                             : "perhaps with uncommitted changes";
  return fmt::format("`{}` at commit {}, {}", editable.name, editable.commit.substr(0, digits), changes);
}

std::string describe_run(const history::Run& run) {
  std::string text;
  if (!run.command.empty()) {
    text += labelled_line("command", shell_line(run.command));
  }
  if (!run.directory.empty()) {
    text += labelled_line("run in", run.directory);
  }
  if (const auto& params = run.params) {
    text += labelled_line("params", params->path + (params->sha256.empty() ? "" : ", SHA-256 " + params->sha256));
  }
  for (const history::EditableState& editable : run.editables.value_or(std::vector<history::EditableState>())) {
    text += labelled_line("editable", fmt::format("{}, from {}", describe_editable(editable), editable.path));
  }
  return text;
}

}  // namespace cswbuild::cli
