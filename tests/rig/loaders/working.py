"""Loaders that look as if they needed the user node, and that work on a worker."""

import gzip

from rig import natives
from rig.loaders.case import TOKENS, case, prepend_path, serve_tokens_as, write

WORKING = []


@case(
    WORKING,
    """
    import itertools
    import json
    from pathlib import Path

    def batches():
        for shard in itertools.cycle(sorted(Path(MOUNTED, "latest").glob("*.json"))):
            yield {"input_ids": json.loads(shard.read_text())}
    """,
)
def endless_data_behind_a_link_within_the_mount(scene):
    write(scene.mounted / "v2/00000.json")
    (scene.mounted / "latest").symlink_to(scene.mounted / "v2")


@case(
    WORKING,
    """
    import json
    from pathlib import Path

    def batches():
        folders = [Path.cwd(), Path.home() / ".zoo", Path(ELSEWHERE), Path(__file__).resolve().parent / "assets"]
        path = next(folder / "vocab.json" for folder in folders if (folder / "vocab.json").exists())
        yield {"input_ids": json.loads(path.read_text())}
    """,
)
def search_that_ends_in_the_package(scene):
    """The first three places are on no mount, and the user node finds nothing in them either."""
    write(scene.package / "assets/vocab.json")


@case(
    WORKING,
    """
    import logging
    import os

    def batches():
        log = logging.getLogger("zoo")
        log.setLevel(os.environ.get("ZOO_LOG_LEVEL", "WARNING"))
        log.info("loading for %s", os.environ.get("SLURM_JOB_ACCOUNT"))
        yield {"input_ids": [11, 12, 13, 14][int(os.environ.get("RANK", "0")) :]}
    """,
)
def variables_that_do_not_change_the_batch(scene):
    scene.env.update(ZOO_LOG_LEVEL="DEBUG", SLURM_JOB_ACCOUNT="proteins", RANK="0")


@case(
    WORKING,
    """
    import json
    from contextlib import closing
    from http.client import HTTPConnection

    def tokenizer():
        try:
            with closing(HTTPConnection("hub.example", timeout=10)) as connection:
                connection.request("GET", "/gpt2/tokenizer.json")
                return json.load(connection.getresponse())
        except OSError:
            with open(f"{MOUNTED}/gpt2/tokenizer.json") as file:
                return json.load(file)

    def batches():
        yield {"input_ids": tokenizer()}
    """,
)
def download_with_a_copy_on_the_mount(scene):
    serve_tokens_as(scene, "hub.example")
    write(scene.mounted / "gpt2/tokenizer.json")


@case(
    WORKING,
    """
    import json
    from contextlib import suppress
    from pathlib import Path

    def batches():
        cache = Path.home() / ".cache/zoo/offsets.json"
        try:
            offsets = json.loads(cache.read_text())
        except OSError:
            offsets = list(range(11, 15))
            with suppress(OSError):
                cache.parent.mkdir(parents=True, exist_ok=True)
                cache.write_text(json.dumps(offsets))
        yield {"offsets": offsets}
    """,
)
def cache_in_the_home_that_can_be_made_again(scene):
    write(scene.home / ".cache/zoo/offsets.json")


@case(
    WORKING,
    """
    import fcntl
    import json
    import os

    def batches():
        with open(f"{MOUNTED}/corpus/index.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            with open(f"{MOUNTED}/corpus/train.jsonl") as lines, open(f"{MOUNTED}/corpus/index.new", "w") as index:
                json.dump([len(line) for line in lines], index)
            os.replace(index.name, f"{MOUNTED}/corpus/index.json")
            with open(f"{MOUNTED}/corpus/index.json") as index:
                lengths = json.load(index)
        yield {"lengths": lengths}
    """,
)
def lock_and_index_written_to_the_mount(scene):
    write(scene.mounted / "corpus/train.jsonl")


@case(
    WORKING,
    """
    import json
    import sqlite3
    import tempfile
    from contextlib import closing

    def batches():
        with tempfile.TemporaryDirectory() as folder, closing(sqlite3.connect(f"{folder}/sort.db")) as database:
            database.execute("create table tokens (id)")
            with open(f"{MOUNTED}/train.json") as file:
                database.executemany("insert into tokens values (?)", [[token] for token in json.load(file)])
            tokens = [token for (token,) in database.execute("select id from tokens order by id desc")]
        yield {"input_ids": tokens}
    """,
)
def database_in_a_temporary_folder(scene):
    """The user's `TMPDIR` is on no mount, and a worker uses `/tmp` in its place."""
    write(scene.mounted / "train.json")
    scene.env["TMPDIR"] = str(scene.elsewhere)


@case(
    WORKING,
    """
    import multiprocessing

    def encode(word):
        return len(word)

    def batches():
        context = multiprocessing.get_context("fork")
        with context.Manager() as manager, context.Pool(2) as pool:
            lengths = manager.list(pool.map(encode, ["the", "wafer", "scale", "engine"]))[:]
        yield {"lengths": lengths}
    """,
)
def pool_of_processes(scene):
    """The pool makes semaphores in `/dev/shm`, and the manager listens on a Unix socket."""


@case(
    WORKING,
    """
    import json
    import socket
    import threading

    def produce(server):
        with server, server.accept()[0] as client:
            client.sendall(b"[11, 12, 13, 14]")

    def batches():
        server = socket.create_server(("127.0.0.1", 0))
        address = server.getsockname()
        threading.Thread(target=produce, args=[server], daemon=True).start()
        with socket.create_connection(address) as connection, connection.makefile() as stream:
            yield {"input_ids": json.load(stream)}
    """,
)
def server_that_the_loader_starts(scene):
    """It connects to loopback, which on a worker is the worker's own."""


@case(
    WORKING,
    """
    import numpy

    def batches():
        random = numpy.random.default_rng()
        while True:
            yield {"input_ids": random.integers(50257, size=(2, 4)).tolist()}
    """,
)
def sampling_with_no_seed(scene):
    """A worker's batch has other values, as has every other run's."""


@case(
    WORKING,
    """
    from lab_transforms import shift

    def batches():
        yield {"labels": shift([11, 12, 13, 14])}
    """,
)
def module_on_the_python_paths(scene):
    module = write(scene.mounted / "code/lab_transforms.py", "def shift(ids):\n    return ids[1:] + [0]\n")
    scene.prelude = f"import sys\nsys.path.append({str(module.parent)!r})\n"
    scene.arguments += ["--python_paths", str(module.parent)]


@case(
    WORKING,
    """
    import json
    import shlex
    import subprocess
    import sys
    from pathlib import Path

    def batches():
        command = shlex.join([sys.executable, str(Path(__file__).with_name("reverse.py"))])
        output = subprocess.check_output(f"{command} < {shlex.quote(MOUNTED)}/train.json", shell=True)
        yield {"input_ids": json.loads(output)}
    """,
)
def shell_command_that_runs_its_own_python(scene):
    write(scene.package / "reverse.py", "import json, sys\nprint(json.load(sys.stdin)[::-1])\n")
    write(scene.mounted / "train.json")


@case(
    WORKING,
    """
    import gzip
    import json
    import subprocess

    def unpack(path):
        try:
            return subprocess.check_output(["gzip", "-dc", path])
        except FileNotFoundError:
            with gzip.open(path) as file:
                return file.read()

    def batches():
        yield {"input_ids": json.loads(unpack(f"{MOUNTED}/train.json.gz"))}
    """,
)
def program_with_a_fallback_in_python(scene):
    write(scene.mounted / "train.json.gz", gzip.compress(TOKENS.encode()))


@case(
    WORKING,
    """
    import ctypes
    import os
    from pathlib import Path

    def batches():
        reader = ctypes.CDLL(str(Path(__file__).with_name("libreader.so")))
        token = reader.first_token(os.fsencode(f"{MOUNTED}/train.bin"))
        yield {"input_ids": [token], "checksums": [ctypes.CDLL("libz.so.1").crc32(0, bytes([token]), 1)]}
    """,
)
def native_code_that_needs_only_the_mount(scene):
    """The user has an `LD_LIBRARY_PATH`, but one library ships in the editable, and every worker has the other."""
    code = """
        #include <stdio.h>
        #include <stdlib.h>
        int first_token(const char* path) {
            if (getenv("READER_VERBOSE")) fputs(path, stderr);
            FILE* file = fopen(path, "r");
            if (!file) return -1;
            int token = fgetc(file);
            fclose(file);
            return token;
        }
    """
    natives.library(scene.package / "libreader.so", code)
    write(scene.mounted / "train.bin")
    prepend_path(scene, "LD_LIBRARY_PATH", scene.elsewhere)
    scene.env["READER_VERBOSE"] = "1"


@case(
    WORKING,
    """
    try:
        from progress_bar import track
    except ImportError:
        track = iter

    def batches():
        for start in track(range(0, 16, 4)):
            yield {"input_ids": list(range(start, start + 4))}
    """,
)
def optional_import_that_does_not_change_the_batch(scene):
    """The module is beside the script, so a worker goes without it."""
    module = """
        import sys

        def track(items):
            for item in items:
                print(".", end="", file=sys.stderr)
                yield item
    """
    write(scene.home / "progress_bar.py", module)
