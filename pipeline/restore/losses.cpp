#include "pipeline/restore/losses.h"

#include <fmt/core.h>

#include "support/shell.h"
#include "support/text/text.h"

namespace cswbuild::pipeline {
namespace {

Finding loss(std::string message, std::string hint) {
  return {.code = Code::not_restored, .message = std::move(message), .hint = std::move(hint)};
}

/// The changed packages require the dropped ones, so `pip check` names those once the others are whole.
Findings describe_gpu_loss(const imagebuild::Inventory& inventory, const fs::path& root) {
  std::vector<std::string> changed;
  Command reinstall{root / "bin/pip", "install", "--force-reinstall", "--no-deps"};
  bool is_condas = false;
  for (const auto& [name, package] : inventory.packages) {
    if (!package.cpu_only.empty()) {
      changed.push_back(name);
      reinstall.push_back(fmt::format("{}=={}", name, package.version));
      is_condas = is_condas || !package.purl.empty();
    }
  }
  if (changed.empty()) {
    return {};
  }
  const std::vector<std::string> dropped = inventory.cpu_only.value_or(std::vector<std::string>());
  return {
      loss(fmt::format("the GPU code of {} was left out{}, so this venv cannot use a GPU", quoted_list(changed),
                       dropped.empty() ? "" : fmt::format(", as was all of {}", quoted_list(dropped))),
           "a Cerebras job needs none; to use a GPU, " +
               (is_condas ? "install those packages again with conda"
                          : fmt::format("run `{}`, and then install what `pip check` names", shell_line(reinstall))))};
}

std::vector<std::string> names_of(const std::vector<imagebuild::InventoryAddition>& additions) {
  std::vector<std::string> names;
  std::ranges::transform(additions, std::back_inserter(names), &imagebuild::InventoryAddition::name);
  return names;
}

}  // namespace

Findings describe_losses(const std::optional<imagebuild::Inventory>& inventory, const JobSettings& settings,
                         const fs::path& root) {
  if (!inventory) {
    return {
        loss("an earlier cswbuild wrote this snapshot, and did not record whether GPU code was left out, or which "
             "programs, files and variables were added; the venv has the snapshot's packages and code",
             "`cswbuild scan` lists their hand edits; give a job the `--add-...` and `--env` settings that it had")};
  }
  Findings findings = describe_gpu_loss(*inventory, root);
  if (!settings.from_this_machine.empty()) {
    findings.push_back(loss(fmt::format("a job will add this machine's copy of {}, which may differ from the old job's",
                                        quoted_list(names_of(settings.from_this_machine))),
                            "to give the workers the old copy, name the old image in `CSWBUILD_IMAGE`"));
  }
  if (!settings.left_out.empty()) {
    findings.push_back(loss(
        fmt::format("the workers also had {}, which a venv cannot hold", quoted_list(names_of(settings.left_out))),
        "a job adds what its loader needs if this machine has it; otherwise, name the old image in `CSWBUILD_IMAGE`"));
  }
  return findings;
}

Finding describe_lack_of_pip(const fs::path& root) {
  return loss("the old venv had no pip, and this Python comes with none",
              fmt::format("another pip can work in it, as `pip --python {} list` does", shell_word(root.native())));
}

Finding describe_unknown_owners() {
  return loss(
      "an earlier cswbuild did not record which of conda's packages owns each file, so conda cannot update or "
      "remove them, and a build cannot relocate their programs",
      "to give the workers these packages, name the old image in `CSWBUILD_IMAGE`");
}

}  // namespace cswbuild::pipeline
