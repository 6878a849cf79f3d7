"""usage: server.py LOG [VOLUME [for-venvs]]

Answers for a cluster's manager and for its jobs' coordinators, on loopback, with the messages of the installed client.
It prints its port, appends each call to LOG as a line of JSON before it answers, and ends with its standard input.
A request for workers gets no answer while there is a file LOG.hold. A compile takes $STAND_IN_COMPILE_SECONDS.
"""

import importlib
import importlib.util
import itertools
import json
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import grpc
from google.protobuf.json_format import MessageToDict, ParseDict

PACKAGE = "cerebras_appliance" if importlib.util.find_spec("cerebras_appliance") else "cerebras.appliance"
MANAGEMENT = "workflow.appliance.cluster_mgmt."
SERVICES = ["framework.appliance_service", MANAGEMENT + "cluster", MANAGEMENT + "csctl.api"]

# Later servers report a job's state by heartbeat, which the client looks at only every ten seconds.
VERSION = os.environ.get("STAND_IN_VERSION") or "1.0.9"
COMPILE_SECONDS = float(os.environ.get("STAND_IN_COMPILE_SECONDS") or 0)

TASKS = [{"task_type": kind, "task_map": [{"task_id": {}}]} for kind in ("CRD", "WSE", "WRK", "WGT")]
COMPILED = {"cache_compile_dir": "/stand-in/compile/cached", "cluster_details": {"tasks": TASKS}}
READY = {"is_scheduled": True, "is_ready": True}

# A field that a release lacks is dropped, and a method that is not here gets an empty answer.
ANSWERS = {
    "GetServerConfig": {"cluster_server_semantic_version": VERSION, "job_operator_semantic_version": VERSION},
    "InitWorkflow": {"workflow_id": "workflow"},
    "InitImageBuildJob": {"mount_user_venv": True},
    "InitCompileJob": {"compile_dir_absolute_path": "/stand-in/compile"},
    "PollIngress": READY,
    "PollIngressV2": READY,
    "RecvArtifacts": COMPILED,
    "UnaryCompile": COMPILED,
}
RECORDED = ["InitExecuteJob", "RecvArtifacts", "UnaryRun"]
LONG_POLLS = ["UnaryMsgQueue", "UnaryMonitorError"]


def messages(name):
    return importlib.import_module(f"{PACKAGE}.pb.{name}_pb2")


def known_methods():
    methods = {}
    for name in SERVICES:
        with suppress(ModuleNotFoundError):  # 2.0 has no csctl service.
            for service in messages(name).DESCRIPTOR.services_by_name.values():
                methods.update({f"/{service.full_name}/{method.name}": method for method in service.methods})
    return methods


def volume_list(folder, is_for_venvs):
    """The client mounts a venv only from NFS, but trusts NFS with other paths only if this machine mounts it too."""
    nfs = {"server": "stand-in", "server_path": folder, "container_path": folder}
    items = [{"nfs": nfs}, {"host_path": {"container_path": folder}}]
    if is_for_venvs:
        items = [{**items[1], "meta": {"labels": {"allow-venv": "true"}}}]
    return ParseDict({"items": items}, messages(MANAGEMENT + "csctl.v1.resources").VolumeList())


def heartbeats(_, context):
    """Comes unasked: the client beats every ten seconds, and cannot leave a job until it has had an answer."""
    while context.is_active():
        yield b""
        time.sleep(0.05)


def refuse(_, context):
    context.abort(grpc.StatusCode.FAILED_PRECONDITION, "the stand-in cluster computes nothing")


class Cluster(grpc.GenericRpcHandler):
    def __init__(self, log, volume=None, purpose=None):
        self.log = log
        self.volume, self.is_for_venvs = volume, purpose == "for-venvs"
        self.methods = known_methods()
        self.jobs = itertools.count(1)
        self.lock = threading.Lock()

    def service(self, call):
        # On the wire, any kind of call is a stream each way.
        method = self.methods[call.method]
        if method.name == "HeartbeatV2":
            return grpc.stream_stream_rpc_method_handler(heartbeats)
        if method.name == "GetOutputStream":
            return grpc.stream_stream_rpc_method_handler(refuse)
        return grpc.stream_stream_rpc_method_handler(lambda bodies, _: (self.handle(method, body) for body in bodies))

    def handle(self, method, body):
        request = method.input_type._concrete_class.FromString(body)
        self.record(method.name, request, body)
        if method.name in LONG_POLLS:
            time.sleep(0.2)
        if method.name == "UnaryCompile":
            time.sleep(COMPILE_SECONDS)
        while method.name == "InitExecuteJob" and os.path.exists(f"{self.log}.hold"):
            time.sleep(0.02)
        return self.answer(method, request).SerializeToString()

    def record(self, name, request, body):
        call = {"method": name, "time": time.monotonic()}
        if name in RECORDED:
            call.update(request=MessageToDict(request, preserving_proto_field_name=True), body=body.hex())
        with self.lock, open(self.log, "a") as log:
            log.write(json.dumps(call) + "\n")

    def answer(self, method, request):
        answer = ParseDict(ANSWERS.get(method.name, {}), method.output_type._concrete_class(), True)
        if method.name in ("InitCompileJob", "InitExecuteJob"):
            answer.job_id = f"job-{next(self.jobs)}"
        if method.name == "Get" and request.type == "volumes" and self.volume:
            answer.raw = volume_list(self.volume, self.is_for_venvs).SerializeToString()
        return answer


def main():
    server = grpc.server(ThreadPoolExecutor(32), [Cluster(*sys.argv[1:])], options=[("grpc.so_reuseport", 0)])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    main()
