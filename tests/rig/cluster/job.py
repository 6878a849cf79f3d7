"""Acts as a Model Zoo job does, up to UnaryRun, with any release of the client and no torch. Copy it under any name."""

import argparse
import functools
import importlib
import importlib.util
import inspect
import multiprocessing
import sys
from contextlib import suppress
from pathlib import Path

PACKAGE = "cerebras_appliance" if importlib.util.find_spec("cerebras_appliance") else "cerebras.appliance"
NO_ARGUMENTS = ((), {})


def parse_options():
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("target")
    parser.add_argument("--mgmt_address", required=True)
    parser.add_argument("--params", "-p")
    parser.add_argument("--model_dir", "-o", default="model_dir")
    parser.add_argument("--debug_args_path")
    for name in ("--debug_args", "--job_labels", "--mount_dirs", "--python_paths"):
        parser.add_argument(name, nargs="*", default=[])
    for name in ("--compile_only", "--label-in-code", "--spawn", "--restart"):
        parser.add_argument(name, action="store_true")
    parser.add_argument("--path-in-code", metavar="DIR")
    parser.add_argument("--input", metavar="MODULE:FUNCTION", help="called with no arguments, it gives the batches")
    return parser.parse_known_args()[0]


def from_client(name, *modules):
    """Takes it from the first of the modules that has it in this release."""
    for module in modules:
        try:
            found = getattr(importlib.import_module(f"{PACKAGE}.{module}"), name, None)
        except ModuleNotFoundError as error:
            if not error.name.startswith(PACKAGE):
                raise
        else:
            if found is not None:
                return found
    return None


def read_runconfig(file):
    if not file:
        return {}
    import yaml  # Client 2.2 does not bring it.

    return (yaml.safe_load(Path(file).read_text()) or {}).get("runconfig") or {}


def typed(word):
    return int(word) if word.isdigit() else {"true": True, "false": False}.get(word.lower(), word)


def load_debug_args(options):
    runconfig = read_runconfig(options.params)
    load = from_client("get_debug_args", "utils.debug_args", "run_utils")
    debug_args = load(options.debug_args_path or runconfig.get("debug_args_path"))
    keys = dict(runconfig.get("debug_args") or {})
    keys.update((key, typed(value)) for key, value in (pair.split("=", 1) for pair in options.debug_args))
    update = from_client("update_debug_args_from_keys", "utils.debug_args", "run_utils")
    if keys and update:
        update(debug_args, keys)
    if options.label_in_code:
        debug_args.debug_mgr.labels["build_custom_worker"] = "true"
    return debug_args


def cluster_settings(options):
    return {
        "mgmt_address": options.mgmt_address,
        "job_labels": options.job_labels,
        "mount_dirs": options.mount_dirs,
        "python_paths": options.python_paths + ([options.path_in_code] if options.path_in_code else []),
        "disable_version_check": True,
    }


def configuration(base, options):
    """A manager's first arguments. Before 2.3 the debug args are part of the config."""
    settings, debug_args = cluster_settings(options), load_debug_args(options)
    if "debug_args" in inspect.signature(base.__init__).parameters:
        return from_client("ClusterConfig", "cluster_config")(**settings), debug_args
    return (from_client("CSConfig", "CSConfig")(debug_args=debug_args, **settings),)


def make_manager(options):
    base = from_client("ApplianceManager", "appliance_manager")
    # The abstract methods are about weights, and this job has none.
    kind = type("Manager", (base,), dict.fromkeys(base.__abstractmethods__))
    artifacts = Path(options.model_dir, "cerebras_logs/train/latest/executors/000001")
    framework = from_client("FrameworkType", "appliance_manager").PYTORCH
    manager = kind(*configuration(base, options), "compile", artifacts, framework)
    tracker = from_client("Tracker", "utils.tracker")
    manager.tracker_execute = tracker() if tracker else from_client("Tracker", "utils")(artifacts / "track.json")
    return manager


def compile_model(manager):
    kind = from_client("CompileRequest", "appliance_manager") or from_client("SendCRD", "appliance_manager")
    return manager.compile(kind())


def input_function(options):
    if not options.input:
        return functools.partial(range, 1)
    module, name = options.input.split(":")
    return getattr(importlib.import_module(module), name)


def pickle_loader(function):
    """As cerebras.pytorch does before its compile. It also takes a batch, for the shapes."""
    serialize = from_client("fw_user_serialize", "appliance_client")
    options = {"recurse": True} if "recurse" in inspect.signature(serialize).parameters else {}
    loader = {"builder": serialize(function, **options), "builder_inputs": serialize(NO_ARGUMENTS, **options)}
    with suppress(OSError):  # Some of the tests' loaders work only on a worker.
        next(iter(function()))
    return function, loader


def send_run(manager, compiled, pickled):
    function, loader = pickled
    if hasattr(manager, "create_execute_request"):  # Before 2.2.
        request = manager.create_execute_request(function, NO_ARGUMENTS, 1, 1, 0, 0, compiled)
        manager.grpc_client.send_artifacts(request)
        manager.grpc_client.run_deferred(1, 0, 1)
        return
    manager.grpc_client.run_deferred(from_client("RunRequest", "appliance_client")(num_iterations=1, dataloader=loader))


def execute(manager, compiled, pickled):
    with from_client("ClusterManagementClient", "appliance_manager")(**manager._mgmt_client_args) as cluster:
        manager.stage_execute_coordinator(manager.request_execute_job(cluster, compiled))
        send_run(manager, compiled, pickled)
        manager.done()


def train(options):
    pickled = pickle_loader(input_function(options))
    manager = make_manager(options)
    with manager.build_worker_image(should_skip=options.compile_only):
        compiled = compile_model(make_manager(options))  # cerebras.pytorch compiles with a manager of its own.
    if options.compile_only:
        return
    execute(manager, compiled, pickled)
    if options.restart:
        manager = make_manager(options)
        with manager.build_worker_image(should_skip=False):
            pass
        execute(manager, compiled, pickled)


def main():
    options = parse_options()
    if not options.spawn:
        return train(options)
    child = multiprocessing.get_context("spawn").Process(target=train, args=(options,))
    child.start()
    child.join()
    return child.exitcode


if __name__ == "__main__":
    sys.exit(main())
