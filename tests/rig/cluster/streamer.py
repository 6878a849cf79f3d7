"""usage: streamer.py RUN DEBUG_ARGS TENSORS

Starts cerebras.pytorch's own streamer, drives it as a worker does, and prints its first batch as JSON.
RUN is a job's UnaryRun in hex. TENSORS stands for what the compiler would know: {NAME: [DTYPE, SHAPE]}, in JSON.
"""

import json
import math
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.shared_memory import SharedMemory
from pathlib import Path

import grpc
import numpy
from cerebras.appliance.pb.framework import appliance_service_pb2 as messages
from cerebras.appliance.pb.framework.appliance_service_pb2_grpc import ApplianceStub

# What the client names as a worker's sidecar.
STREAMER = ["-m", "cerebras.pytorch.utils.data.streamer.cs_streamer_app"]
# Otherwise a streamer that has begun to listen may wait a second for its first call.
RETRY_SOON = [("grpc.initial_reconnect_backoff_ms", 100), ("grpc.max_reconnect_backoff_ms", 100)]


def task_details(address, debug_args):
    worker = {"task_type": "WRK", "task_map": [{"address_book": {"task_debug_address": address}}]}
    return {"cluster_details": {"tasks": [{"task_type": "WSE", "task_map": [{}]}, worker]}, "debug_args": debug_args}


def wait_until_ready(channel, process):
    ready = grpc.channel_ready_future(channel)
    while not ready.done():
        assert process.poll() is None, "the streamer ended before it listened"
        with suppress(grpc.FutureTimeoutError):
            ready.result(timeout=0.2)


@contextmanager
def running_streamer(folder, debug_args, python=(sys.executable,)):
    address = f"unix:{folder}/socket"
    Path(folder, "details.json").write_text(json.dumps(task_details(address, debug_args)))
    with subprocess.Popen([*python, *STREAMER, "-a", "details.json"], cwd=folder, stdout=sys.stderr) as process:
        try:
            channel = grpc.insecure_channel(address, RETRY_SOON)
            wait_until_ready(channel, process)
            yield ApplianceStub(channel)
        finally:
            process.kill()


def shared_block(stack, dtype, shape):
    block = SharedMemory(create=True, size=numpy.dtype(dtype).itemsize * math.prod(shape))
    stack.callback(block.unlink)
    return block


def load_request(tensors, blocks):
    specs = []
    for number, (name, (dtype, shape)) in enumerate(tensors.items()):
        kind = f"T_{numpy.dtype(dtype).kind.upper()}{numpy.dtype(dtype).itemsize * 8}"
        specs.append(
            {"source": name, "dtype": kind, "shape": shape, "tensor_id": number, "shm_name": blocks[name].name}
        )
    content = json.dumps({"tensors": specs, "subbatch_sizes": [[specs[0]["shape"][0]]]})
    return messages.LoadRequest(rtir={"content": content.encode()})


def first_batch(streamer, run, tensors, blocks):
    streamer.UnaryLoad(load_request(tensors, blocks))
    streamer.UnaryRun(messages.RunRequest.FromString(run))
    streamer.UnaryStartStreaming(messages.StartStreamingRequest())
    streamer.UnaryGetOutput(messages.GetOutputRequest())
    return {name: numpy.ndarray(shape, dtype, blocks[name].buf).tolist() for name, (dtype, shape) in tensors.items()}


def main():
    run, debug_args, tensors = bytes.fromhex(sys.argv[1]), json.loads(sys.argv[2]), json.loads(sys.argv[3])
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        blocks = {name: shared_block(stack, *tensor) for name, tensor in tensors.items()}
        streamer = stack.enter_context(running_streamer(folder, debug_args))
        print(json.dumps(first_batch(streamer, run, tensors, blocks)))


if __name__ == "__main__":
    main()
