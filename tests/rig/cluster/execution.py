"""What a job asked the cluster to run, in one shape for all releases of the client."""

import json
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

REPORT_ENTRY = "/cswbuild-report-to"


@dataclass
class Execution:
    request: dict
    run: bytes | None = None
    # The serialised input function and its arguments. Before 2.2 they come just ahead of UnaryRun, not in it.
    input: tuple[str, str] | None = None

    @property
    def text(self):
        return json.dumps(self.request, indent=1, ensure_ascii=False)

    @property
    def images(self):
        manager = self.request["debug_args"].get("debug_mgr", {})
        names = {manager.get("custom_streamer_image")}
        names |= {hint.get("container_image") for hint in manager.get("task_spec_hints", {}).values()}
        names |= {sidecar.get("image") for field, sidecar in manager.items() if field.endswith("_sidecar")}
        return names - {None}

    @property
    def mounts(self):
        """Pairs of the host's path and the container's."""
        mounts = self.request.get("mount_dirs", []) + self.for_sidecar("mount_dir")
        return [(mount["path"], mount["container_path"]) for mount in mounts]

    @property
    def whole_path(self):
        """A worker's PYTHONPATH."""
        return self.request.get("python_paths", []) + self.for_sidecar("python_path")

    @property
    def python_paths(self):
        """The folders of that to import from."""
        return [path for path in self.whole_path if not path.startswith(f"{REPORT_ENTRY}/")]

    @property
    def report_folders(self):
        """What its other entries name."""
        entries = [path for path in self.whole_path if path not in self.python_paths]
        return [Path(unquote(entry.removeprefix(REPORT_ENTRY))) for entry in entries]

    def for_sidecar(self, field):
        value = self.request.get("user_sidecar_env", {}).get(field)
        return [value] if value else []

    def follow(self, call):
        """Takes note of a call that came after the request."""
        request = call["request"]
        if call["method"] == "UnaryRun":
            self.run = bytes.fromhex(call["body"])
        if loader := request.get("dataloader"):
            self.input = loader["builder"], loader["builder_inputs"]
        if info := request.get("execute_info"):
            self.input = info["input_fn_serialized"], info["input_params_serialized"]


def executions_in(calls):
    executions = []
    for call in calls:
        if call["method"] == "InitExecuteJob":
            request = call["request"]
            executions.append(Execution(request | {"debug_args_json": json.loads(request["debug_args_json"])}))
        elif "request" in call and executions and executions[-1].run is None:
            executions[-1].follow(call)
    return executions
