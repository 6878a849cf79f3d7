#include "cli/commands.h"

namespace cswbuild::cli {
namespace {

// clang-format off
// NOLINTNEXTLINE(readability-function-size): one table, with no logic.
std::vector<Subcommand> command_table() {
  // Every command that reads a venv takes them all, so that one command line serves for each.
  const std::vector<Group> build_options{
      Group::image, Group::destination, Group::tags, Group::connection, Group::indexes, Group::work, Group::output};
  return {
    {.name = "build", .summary = "Turn a venv into a worker image, and publish it", .groups = build_options,
     .examples = {
       {"Build the active venv into an image on this machine", "cswbuild"},
       {"Push a venv to a registry", "cswbuild --venv ~/venv --registry registry.example/team/worker --tag latest"},
       {"Build on the site's base image, asking no index",
        "cswbuild --venv ~/venv --base registry.example/site/python:3.11 --offline"},
       {"Try the image", "podman run --rm \"$(cswbuild -q --venv ~/venv -o oci:$HOME/images)\" python -c 'import numpy'"}},
     .function = build_command},
    {.name = "check", .summary = "Say whether a venv would work on the workers, and publish nothing",
     .groups = build_options,
     .examples = {
       {"Check the active venv", "cswbuild check"},
       {"Check it against the site's base image", "cswbuild check --base registry.example/site/python:3.11"}},
     .function = check_command},
    {.name = "scan", .summary = "List a venv's packages, its hand edits and the files that nobody owns",
     .groups = build_options,
     .examples = {
       {"List the active venv", "cswbuild scan"},
       {"Find the files that were edited by hand", "cswbuild scan --venv ~/venv --json | jq '.packages[].modified[]'"}},
     .function = scan_command},
    {.name = "launch", .summary = "Run a job, first building its worker image if its debug args ask for one",
     .operands = "-- COMMAND", .least_operands = 1, .most_operands = SIZE_MAX,
     .groups = {Group::launch, Group::image, Group::destination, Group::tags, Group::connection, Group::indexes,
                Group::work, Group::output},
     .examples = {
       {"Build, push and train", "cswbuild launch -- python run.py CSX -p params.yaml --debug_args_path debug_args.out"},
       {"Repeat a run on its old image",
        "cswbuild launch --image registry.example/team/worker:june -- cszoo fit params.yaml"}},
     .function = launch_command, .passes_through = launch_passes_through},
    {.name = "exec", .summary = "Run a command in the worker image, on a Slurm node or on this machine",
     .operands = "-- COMMAND", .least_operands = 1, .most_operands = SIZE_MAX,
     .groups = {Group::exec, Group::worker, Group::launch, Group::image, Group::destination, Group::connection,
                Group::indexes, Group::work, Group::output},
     .examples = {
       {"Try a loader as the workers will see it", "cswbuild exec --mount-dirs /data -- python loader.py"},
       {"Compile in a batch job", "cswbuild exec --use-sbatch -- python run.py --mode train --compile_only"},
       {"See what would be run", "cswbuild exec --dry-run --alloc-node=False -- bash"}},
     .function = exec_command},
    {.name = "analyze", .summary = "Measure a data loader in the worker image, and say how many CPUs it needs",
     .operands = "[-- COMMAND]", .most_operands = SIZE_MAX,
     .groups = {Group::analyze, Group::worker, Group::launch, Group::image, Group::destination,
                Group::connection, Group::indexes, Group::work, Group::output},
     .examples = {
       {"Measure a loader", "cswbuild analyze --loader data:make_loader --params params.yaml --available-nodes 4"},
       {"Validate a Model Zoo run, and size it for a rate",
        "cswbuild analyze --target-rate 5000 -- python run.py CSX -p params.yaml --validate_only"}},
     .function = analyze_command},
    {.name = "mirror", .summary = "Fill a folder with a venv's wheels, for a site with no internet",
     .groups = {Group::mirror, Group::image, Group::destination, Group::connection, Group::indexes, Group::work,
                Group::output},
     .examples = {
       {"Mirror the active venv, unpublished packages too", "cswbuild mirror --wheel-cache wheels --repack"},
       {"Mirror a pinned requirements file", "cswbuild mirror --wheel-cache wheels -r requirements.txt"}},
     .function = mirror_command},
    {.name = "copy", .summary = "Move an image between registries, layouts and archives, with its digest intact",
     .operands = "SRC DST", .least_operands = 2, .most_operands = 2,
     .groups = {Group::tags, Group::connection, Group::output},
     .examples = {
       {"Put a base image in a file", "cswbuild copy registry.example/site/python:3.11 oci-archive:base.tar"},
       {"Push it at a site with no internet", "cswbuild copy oci-archive:base.tar inside.example/site/python"}},
     .function = copy_command},
    {.name = "inspect", .summary = "Show an image's packages, hand edits and layers, without pulling them",
     .operands = "IMAGE", .least_operands = 1, .most_operands = 1, .groups = {Group::connection, Group::output},
     .examples = {{"See what a job ran with", "cswbuild inspect registry.example/team/worker:june"}},
     .function = inspect_command},
    {.name = "diff", .summary = "Show what differs between two images or venvs, and what a push would send",
     .operands = "A B", .least_operands = 2, .most_operands = 2, .groups = build_options,
     .examples = {
       {"See what changed since the run that worked", "cswbuild diff registry.example/team/worker:june ~/venv"}},
     .function = diff_command},
    {.name = "sbom", .summary = "Print an image's Python packages as CycloneDX",
     .operands = "IMAGE", .least_operands = 1, .most_operands = 1, .groups = {Group::connection, Group::output},
     .examples = {{"Write one to a file", "cswbuild sbom registry.example/team/worker:june > worker.cdx.json"}},
     .function = sbom_command},
    {.name = "debug-args", .summary = "Turn the pre-step on in a debug args file, new or existing",
     .operands = "[FILE]", .most_operands = 1, .groups = build_options,
     .examples = {
       {"Write `debug_args.out`", "cswbuild debug-args"},
       {"Add the flag to a file that you have", "cswbuild debug-args configs/debug.out"}},
     .function = debug_args_command},
    {.name = "config", .summary = "Show each setting and where it came from, or try the site's set-up",
     .groups = {Group::config, Group::image, Group::destination, Group::tags, Group::connection, Group::indexes,
                Group::work, Group::output},
     .examples = {
       {"See which file or variable names the registry", "cswbuild config"},
       {"Try a new site file", "CSWBUILD_SITE_CONFIG=site.yaml cswbuild config --check"}},
     .function = config_command},
    {.name = "cache", .summary = "Show or free the space that the cache and the default layout take",
     .operands = "info|prune [TAG...]", .least_operands = 1, .most_operands = SIZE_MAX,
     .groups = {Group::cache, Group::work, Group::output},
     .examples = {
       {"See the sizes and the images", "cswbuild cache info"},
       {"Empty the cache, and keep every image", "cswbuild cache prune"},
       {"Remove one image", "cswbuild cache prune csw-0123456789abcdef"}},
     .function = cache_command},
    {.name = "hook", .summary = "Make plain `python run.py ...` and `cszoo` run the pre-step",
     .operands = "install|remove|status", .least_operands = 1, .most_operands = 1, .groups = build_options,
     .examples = {
       {"Install the hook in the active venv", "cswbuild hook install"},
       {"See whether a venv has one that works", "cswbuild hook status --venv ~/venv"}},
     .function = hook_command},
  };
}
// clang-format on

}  // namespace

const std::vector<Subcommand>& all_commands() {
  static const std::vector<Subcommand> commands = command_table();
  return commands;
}

}  // namespace cswbuild::cli
