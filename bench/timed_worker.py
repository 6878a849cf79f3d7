"""usage: timed_worker.py FOLDER RUN DEBUG_ARGS TENSORS PYTHON...

Starts the client's streamer with the command PYTHON, and prints its first batch and the seconds until that, as JSON.
The streamer must see FOLDER. This script stands for the cluster's part of a worker, so its own imports are not timed.
"""

import json
import sys
import time
from contextlib import ExitStack

from rig.cluster.streamer import first_batch, running_streamer, shared_block


def main() -> None:
    folder, run, debug_args, described, *python = sys.argv[1:]
    tensors = json.loads(described)
    with ExitStack() as stack:
        blocks = {name: shared_block(stack, *tensor) for name, tensor in tensors.items()}
        started = time.monotonic()
        streamer = stack.enter_context(running_streamer(folder, json.loads(debug_args), python))
        batch = first_batch(streamer, bytes.fromhex(run), tensors, blocks)
        print(json.dumps({"seconds": time.monotonic() - started, "batch": batch}))


if __name__ == "__main__":
    main()
