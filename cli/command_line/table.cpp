#include "cli/command_line/table.h"

#include <fmt/core.h>

#include <algorithm>

#include "cli/command_line/completion.h"
#include "cli/command_line/man_page.h"

namespace cswbuild::cli {
namespace {

/// `pre-step` takes all that `launch` does, since the adapter repeats the options of its job's launch.
std::vector<Group> launch_options() {
  return {Group::launch,    Group::job,       Group::always,      Group::base, Group::image,
          Group::additions, Group::rehearsal, Group::destination, Group::tags, Group::connection,
          Group::indexes,   Group::work,      Group::output};
}

std::vector<Group> with_group(Group first, std::vector<Group> groups) {
  groups.insert(groups.begin(), first);
  return groups;
}

// clang-format off
// NOLINTNEXTLINE(readability-function-size): one table, with no logic.
std::vector<Subcommand> command_table() {
  // Every command that reads a venv takes them all, so that one command line serves for each.
  const std::vector<Group> build_options{
      Group::base, Group::image, Group::additions, Group::rehearsal, Group::destination, Group::tags, Group::connection, Group::indexes, Group::work, Group::output};
  constexpr std::string_view image_operand =
      "IMAGE is HOST/REPO:TAG, HOST/REPO@sha256:DIGEST, oci:DIR[:TAG], oci-archive:FILE, docker-archive:FILE, "
      "or a job's model folder or its image.json.";
  return {
    {.name = "build", .summary = "Turn a venv into a worker image, and publish it",
     .details = "Checks that the venv would work on the base image, packs it into layers, and writes or pushes those "
                "that have changed. Prints the image's name, in a form that podman and skopeo accept.",
     .groups = build_options,
     .examples = {
       {"Build the active venv into an image on this machine", "cswbuild"},
       {"Push a venv to a registry", "cswbuild --venv ~/venv --registry registry.example/team/worker --tag latest"},
       {"Build on the site's base image, asking no index",
        "cswbuild --venv ~/venv --base registry.example/site/python:3.11 --offline"},
       {"Try the image; podman 4.3 cannot read the default folder, whose path has a `.local`", "podman run --rm \"$(cswbuild -q --venv ~/venv -o oci:$HOME/images)\" python -c 'import numpy'"}},
     .function = build_command},
    {.name = "check", .summary = "Say whether a venv would work on the workers, and publish nothing",
     .details = "Runs the checks of a build. With `--import` or `--loader` it also rehearses your code. With a job as COMMAND, it checks what that job would get and "
                "rehearses its loader, and contacts no cluster. Exits with status 3 if it finds an error.",
     .operands = "[-- COMMAND]", .most_operands = SIZE_MAX,
     .groups = build_options,
     .featured = {"venv", "base", "source", "exclude", "allow", "index-url", "extra-index-url", "wheel-cache", "verify",
                  "require-published", "offline", "import", "loader", "params", "mount-dirs", "runtime"},
     .examples = {
       {"Check the active venv", "cswbuild check"},
       {"Import every package, here and in the image", "cswbuild check --import all"},
       {"Check a job, and rehearse its own loader", "cswbuild check -- python run.py CSX -p params.yaml --mode train"},
       {"Check it against the site's base image", "cswbuild check --base registry.example/site/python:3.11"}},
     .prepare = prepare_check},
    {.name = "scan", .summary = "List a venv's packages, its hand edits and the files that no package owns",
     .details = "Uses no network. A hand edit is a file that differs from what was installed. The "
                "venv's own files, such as `bin/activate`, are listed only with `-v`.",
     .groups = build_options, .featured = {"venv"},
     .examples = {
       {"List the active venv", "cswbuild scan"},
       {"Find the files that were edited by hand", "cswbuild scan --venv ~/venv --json | jq '.packages[].modified[]'"}},
     .function = scan_command},
    {.name = "launch", .summary = "Run a job, and build its worker image if its debug args ask for one",
     .details = "COMMAND is a Cerebras job, such as `python run.py CSX`. If its debug args turn `build_custom_worker` on, "
                "the image is built and pushed, and the job is told to use it. This is called the pre-step. Otherwise "
                "COMMAND just runs. `cswbuild debug-args` turns the flag on.",
     .operands = "-- COMMAND", .least_operands = 1, .most_operands = SIZE_MAX,
     .groups = launch_options(),
     .featured = {"venv", "base", "registry", "output"},
     .examples = {
       {"Build, push and train", "cswbuild launch -- python run.py CSX -p params.yaml --debug_args_path debug_args.out"},
       {"Repeat a run on its old image",
        "cswbuild launch --image registry.example/team/worker:june -- cszoo fit params.yaml"}},
     .prepare = prepare_launch},
    {.name = "exec", .summary = "Run a command in the worker image, on a Slurm node or on this machine",
     .details = "Builds the image if the venv has changed, then runs COMMAND in it with Apptainer, Singularity or podman. "
                "Uses `srun` if Slurm is installed, unless you give `--no-slurm`. The exit status is that of COMMAND. It replaces `csrun_cpu`.",
     .operands = "-- COMMAND", .least_operands = 1, .most_operands = SIZE_MAX,
     .groups = {Group::exec, Group::dry_run, Group::worker, Group::launch, Group::base, Group::image, Group::additions, Group::rehearsal, Group::destination, Group::connection,
                Group::indexes, Group::work, Group::output},
     .featured = {"venv", "base", "output", "runtime", "mount-dirs"},
     .examples = {
       {"Try a loader as the workers will see it", "cswbuild exec --mount-dirs /data -- python loader.py"},
       {"Compile in a batch job", "cswbuild exec --use-sbatch -- python run.py --mode train --compile_only"},
       {"See what would be run", "cswbuild exec --dry-run --alloc-node=False -- bash"}},
     .function = exec_command},
    {.name = "analyze", .summary = "Measure a data loader in the worker image, and say how many CPUs it needs",
     .details = "Name the loader with `--loader`, or give a job as COMMAND. A Model Zoo run with `--validate_only` or "
                "`--compile_only` is run first, in the image. Prints the "
                "measured rates, where the time to the first batch went, and the settings to give the job. It replaces `cs_input_analyzer`.",
     .operands = "[-- COMMAND]", .most_operands = SIZE_MAX,
     .groups = {Group::analyze, Group::worker, Group::launch, Group::base, Group::image, Group::additions, Group::rehearsal, Group::destination,
                Group::connection, Group::indexes, Group::work, Group::output},
     .featured = {"venv", "base", "output", "loader", "params", "loader-timeout", "runtime", "mount-dirs"},
     .examples = {
       {"Measure a loader", "cswbuild analyze --loader data:make_loader --params params.yaml --available-nodes 4"},
       {"Validate a Model Zoo run, and size it for a rate",
        "cswbuild analyze --target-rate 5000 -- python run.py CSX -p params.yaml --validate_only"}},
     .function = analyze_command},
    {.name = "mirror", .summary = "Fill a folder with a venv's wheels, for a site with no internet",
     .details = "`--wheel-cache` names the folder. The wheels are chosen for the base image, and pip can use the folder too.",
     .groups = {Group::mirror, Group::base, Group::image, Group::destination, Group::connection, Group::indexes, Group::work,
                Group::output},
     .featured = {"venv", "base", "exclude", "index-url", "extra-index-url", "wheel-cache"},
     .examples = {
       {"Mirror the active venv, unpublished packages too", "cswbuild mirror --wheel-cache wheels --repack"},
       {"Mirror a requirements file", "cswbuild mirror --wheel-cache wheels -r requirements.txt"}},
     .function = mirror_command},
    {.name = "copy", .summary = "Copy an image between registries, layouts and archives, or to and from a snapshot",
     .details = "SRC and DST are each HOST/REPO[:TAG], oci:DIR[:TAG], oci-archive:FILE or docker-archive:FILE, and "
                "the digest stays the same. One of them may be dir:DIR instead, and a snapshot becomes an image on `--base`. "
                "Prints the name of the copy.",
     .operands = "SRC DST", .least_operands = 2, .most_operands = 2, .operand_forms = {image_forms(), image_forms()},
     .groups = {Group::base, Group::tags, Group::connection, Group::work, Group::output},
     .examples = {
       {"Put a base image in a file", "cswbuild copy registry.example/site/python:3.11 oci-archive:base.tar"},
       {"Push it at a site with no internet", "cswbuild copy oci-archive:base.tar inside.example/site/python"}},
     .function = copy_command},
    {.name = "inspect", .summary = "Show an image's hand edits, packages and layers, and how its job was run",
     .details = image_operand,
     .operands = "IMAGE", .least_operands = 1, .most_operands = 1, .operand_forms = {image_forms()},
     .groups = {Group::connection, Group::output},
     .examples = {{"See what a job ran with", "cswbuild inspect registry.example/team/worker:june"}},
     .function = inspect_command},
    {.name = "diff", .summary = "Show what differs between two images or venvs, and what a push would send",
     .details = "A and B are each an image, a snapshot, a job's model folder or the folder of a venv. A venv stands for the image "
                "that a build with these options would make.",
     .operands = "A B", .least_operands = 2, .most_operands = 2,
     .operand_forms = {image_forms({"DIR"}), image_forms({"DIR"})},
     .groups = with_group(Group::difference, build_options), .featured = {"base", "exclude", "ca-cert", "plain-http"},
     .examples = {
       {"See what changed since the run that worked", "cswbuild diff registry.example/team/worker:june ~/venv"},
       {"See the lines that changed since a job", "cswbuild diff --patch runs/tuesday ~/venv"}},
     .function = diff_command},
    {.name = "restore", .summary = "Make a working venv from an image, a snapshot or an old job",
     .details = "IMAGE is an image, a snapshot or a job's model folder. DIR must be new or empty. It gets the packages, their "
                "hand edits and the editables' sources, with no index, and a job from it gives its workers the same files. "
                "Prints DIR, and says what it could not give back.",
     .operands = "IMAGE DIR", .least_operands = 2, .most_operands = 2, .operand_forms = {image_forms({"DIR"}), {"DIR"}},
     .groups = {Group::restoring, Group::connection, Group::work, Group::output}, .featured = {"jobs", "ca-cert", "plain-http"},
     .examples = {{"Get back the venv of last Tuesday's job", "cswbuild restore runs/tuesday ~/venv-tuesday"}},
     .function = restore_command},
    {.name = "sbom", .summary = "Print an image's Python packages as a CycloneDX bill of materials",
     .details = image_operand,
     .operands = "IMAGE", .least_operands = 1, .most_operands = 1, .operand_forms = {image_forms()},
     .groups = {Group::connection, Group::output},
     .examples = {{"Write one to a file", "cswbuild sbom registry.example/team/worker:june > worker.cdx.json"}},
     .function = sbom_command},
    {.name = "images", .summary = "List the images that you have built and run, or remove old ones",
     .details = "`list`, the default, shows when each was built, from which venv, what had changed, and its jobs. `prune` "
                "gives up your claim on those that `--older-than` and `--keep` let go, and removes each that nobody else "
                "claims. It keeps any that is in use, has a tag, or was given to a job in the last 14 days. `release USER` "
                "gives up all the claims of a user who has left, in the place that `--registry` or `--output` names.",
     .operands = "[list|prune|release USER]", .most_operands = 2, .operand_forms = {{"list", "prune", "release"}},
     .groups = {Group::pruning, Group::queue, Group::dry_run, Group::base, Group::image, Group::destination, Group::connection, Group::work, Group::output},
     .featured = {"registry", "output", "venv"},
     .examples = {
       {"Find the image of last Tuesday's job", "cswbuild images"},
       {"See what a clean-up would free", "cswbuild images prune --older-than 30 --keep 5 --dry-run"}},
     .function = images_command},
    {.name = "debug-args", .summary = "Write a debug args file that asks for a job's worker image to be built",
     .details = "Turns `build_custom_worker` on in FILE, by default `debug_args.out`, and keeps whatever else is in it. "
                "Give the file to a job with `--debug_args_path`. The flag takes effect through `cswbuild hook install` "
                "or `cswbuild launch`.",
     .operands = "[FILE]", .most_operands = 1, .operand_forms = {{"FILE"}}, .groups = build_options, .featured = {"venv"},
     .examples = {
       {"Write `debug_args.out`", "cswbuild debug-args"},
       {"Add the flag to a file that you have", "cswbuild debug-args configs/debug.out"}},
     .function = debug_args_command},
    {.name = "config", .summary = "Show each setting and where it came from, or test the site's set-up",
     .details = "Also lists the settings files and Cerebras's files that were looked for. With `--check`, exits with "
                "status 1 if a test fails.",
     .groups = {Group::config, Group::base, Group::image, Group::additions, Group::rehearsal, Group::destination, Group::tags, Group::connection, Group::indexes,
                Group::work, Group::output},
     .featured = {"base", "registry", "ca-cert", "admin-defaults"},
     .examples = {
       {"See which file or variable names the registry", "cswbuild config"},
       {"Try a new site file", "CSWBUILD_SITE_CONFIG=site.yaml cswbuild config --check"}},
     .function = config_command},
    {.name = "cache", .summary = "Show or free the space that the cache and locally stored images take",
     .details = "`info` shows the sizes, and the images in ~/.local/share/cswbuild/images. `prune` empties the cache and "
                "keeps those images. `prune TAG` removes that tag, and its image unless that has another tag or is in use.",
     .operands = "info|prune [TAG...]", .least_operands = 1, .most_operands = SIZE_MAX,
     .operand_forms = {{"info", "prune"}}, .groups = {Group::cache, Group::queue, Group::dry_run, Group::work, Group::output}, .featured = {"cache-dir"},
     .examples = {
       {"See the sizes and the images", "cswbuild cache info"},
       {"Empty the cache, and keep every image", "cswbuild cache prune"},
       {"Remove one image", "cswbuild cache prune csw-0123456789abcdef"}},
     .function = cache_command},
    {.name = "hook", .summary = "Make plain `python run.py ...` and `cszoo` build the worker image first",
     .details = "The hook is one file in the venv, which starts such jobs through `cswbuild launch`. Prints its state: "
                "`installed`, `absent`, `outdated` or `program-missing`.",
     .operands = "install|remove|status", .least_operands = 1, .most_operands = 1,
     .operand_forms = {{"install", "remove", "status"}}, .groups = with_group(Group::always, build_options), .featured = {"venv", "always"},
     .examples = {
       {"Install the hook in the active venv", "cswbuild hook install"},
       {"See whether a venv has one that works", "cswbuild hook status --venv ~/venv"}},
     .function = hook_command},
    {.name = "completion", .summary = "Print the script that makes bash complete cswbuild's command line",
     .details = "It needs bash 4.2 or later, and no bash-completion package.",
     .operands = "[bash]", .most_operands = 1, .operand_forms = {{"bash"}},
     .examples = {{"Turn completion on, in this shell or in `~/.bashrc`", "source <(cswbuild completion bash)"}},
     .text = completion_script},
    {.name = "man-page", .summary = "Print the manual page, in roff",
     .details = "This is the page that `man cswbuild` shows where cswbuild is installed.",
     .examples = {{"Read it without installing it", "cswbuild man-page | man -l -"}},
     .text = [](const std::vector<std::string>&) { return man_page(); }},
  };
}
// clang-format on

}  // namespace

std::string Subcommand::usage() const {
  return fmt::format("cswbuild {}{}{}{}", name, groups.empty() ? "" : " [OPTIONS]", operands.empty() ? "" : " ",
                     operands);
}

bool Subcommand::takes(const Option& option) const { return std::ranges::count(groups, option.group) > 0; }

bool Subcommand::features(const Option& option) const {
  const bool is_borrowed = option.group != Group::output && all_commands().front().takes(option);
  return takes(option) && (featured.empty() || !is_borrowed || std::ranges::count(featured, option.name) > 0);
}

const std::vector<Subcommand>& all_commands() {
  static const std::vector<Subcommand> commands = command_table();
  return commands;
}

const Subcommand& pre_step_command() {
  static const Subcommand command{
      .name = "pre-step",
      .summary = "Answer a running job that asks for its worker image",
      .details =
          "The adapter calls this from inside a job. PYTHON is the job's interpreter, and REQUEST is JSON. To start a "
          "job, use `cswbuild launch` or `cswbuild hook install`.",
      .operands = "PYTHON REQUEST",
      .least_operands = 2,
      .most_operands = 2,
      .groups = launch_options(),
      .featured = {"venv"},
      .examples = {{"Start a job, which calls this if it needs to", "cswbuild launch -- python run.py CSX"}},
      .prepare = prepare_pre_step};
  return command;
}

}  // namespace cswbuild::cli
