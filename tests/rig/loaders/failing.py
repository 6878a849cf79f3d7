"""Loaders that fail on a worker, or silently give another batch there, each for a reason of its own."""

import gzip
import struct
import threading
import zipfile
from socketserver import StreamRequestHandler, UnixStreamServer
from textwrap import dedent

from rig import natives
from rig.commands import run
from rig.loaders.case import TOKENS, case, local_folder, prepend_path, serve_tokens, serve_tokens_as, write
from rig.wheels import make_wheel

FAILING = []


def loopback_address(scene):
    return f"127.0.0.1:{scene.constants['PORT']}"


# Files that a worker does not have, or cannot write.


@case(
    FAILING,
    """
    import json

    def batches():
        with open("data/train.jsonl") as lines:
            for line in lines:
                yield {"input_ids": json.loads(line)}
    """,
    clue="train.jsonl",
)
def relative_path(scene):
    """The file is even on the mount, but it is reached through a link in the working folder."""
    write(scene.mounted / "corpus/train.jsonl")
    (scene.home / "data").symlink_to(scene.mounted / "corpus")


@case(
    FAILING,
    """
    import json
    from pathlib import Path

    def batches():
        vocabulary = json.loads((Path.home() / ".cache/hub/models--tiny-bpe/vocab.json").read_text())
        yield {"input_ids": [vocabulary[word] for word in "the wafer".split()]}
    """,
    clue="models--tiny-bpe",
)
def tokenizer_cached_in_the_home(scene):
    write(scene.home / ".cache/hub/models--tiny-bpe/vocab.json", '{"the": 5, "wafer": 9}')
    write(scene.home / ".cache/hub/models--other/vocab.json", '{"a": 1}')


@case(
    FAILING,
    """
    import numpy

    def batches():
        tokens = numpy.memmap(f"{ELSEWHERE}/openwebtext/train.bin", dtype="<u2", mode="r")
        for row in tokens.reshape(-1, 4):
            yield {"input_ids": row.tolist()}
    """,
    clue="openwebtext",
)
def data_set_on_no_mount(scene):
    write(scene.elsewhere / "openwebtext/train.bin", struct.pack("<8H", *range(8)))


@case(
    FAILING,
    """
    import json

    def batches():
        with open(f"{MOUNTED}/latest/part-0.json") as file:
            yield {"input_ids": json.load(file)}
    """,
    clue="pile-v2",
)
def link_that_leaves_the_mount(scene):
    """The path in the traceback is on the mount, so only the link's target explains the failure."""
    write(scene.elsewhere / "pile-v2/part-0.json")
    (scene.mounted / "latest").symlink_to(scene.elsewhere / "pile-v2")


@case(
    FAILING,
    """
    import glob
    import json

    def batches():
        for name in sorted(glob.glob(f"{ELSEWHERE}/c4-shards/*.json")):
            with open(name) as file:
                yield {"input_ids": json.load(file)}
    """,
    clue="c4-shards",
)
def pattern_that_matches_nothing(scene):
    """On a worker no file fails to open, and the loader just ends before its first batch."""
    write(scene.elsewhere / "c4-shards/00000.json")
    write(scene.elsewhere / "c4-shards/00001.json")


@case(
    FAILING,
    """
    import configparser
    import os

    def batches():
        settings = configparser.ConfigParser()
        path = os.path.expanduser("~/.config/zoo/padding.ini")
        if os.path.exists(path):
            settings.read(path)
        yield {"input_ids": [11, 12] + [settings.getint("tokens", "pad", fallback=0)] * 2}
    """,
    clue="padding.ini",
)
def optional_settings_file(scene):
    """A worker silently pads with another token."""
    write(scene.home / ".config/zoo/padding.ini", "[tokens]\npad = 50256\n")


@case(
    FAILING,
    """
    import json

    def batches():
        with open(f"{CHECKOUT}/labels.json") as file:
            yield {"labels": json.load(file)}
    """,
    clue="labels.json",
)
def absolute_path_into_the_editable(scene):
    """The file ships, but a worker has it at another path."""
    write(scene.package / "labels.json")
    scene.constants["CHECKOUT"] = scene.package


@case(
    FAILING,
    """
    import wordlists

    def batches():
        yield {"input_ids": wordlists.load("english")}
    """,
    clue="english.lock",
)
def lock_in_an_installed_package(scene):
    module = """
        import fcntl
        import json
        from pathlib import Path

        def load(language):
            path = Path(__file__).with_name(f"{language}.json")
            with open(path.with_suffix(".lock"), "w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                try:
                    return json.loads(path.read_text())
                finally:
                    path.with_suffix(".lock").unlink()
    """
    files = {"wordlists/__init__.py": dedent(module), "wordlists/english.json": TOKENS}
    with zipfile.ZipFile(make_wheel(scene.elsewhere, "wordlists", files=files)) as wheel:
        wheel.extractall(scene.site)


@case(
    FAILING,
    """
    import json

    def batches():
        with open(f"{STAGED}/warm-shard.json") as file:
            yield {"input_ids": json.load(file)}
    """,
    clue="warm-shard.json",
)
def data_staged_in_shared_memory(scene):
    """A worker has a `/dev/shm` too, but not the user node's."""
    scene.constants["STAGED"] = write(local_folder(scene, "/dev/shm") / "warm-shard.json").parent


# Variables that a worker does not have.


@case(
    FAILING,
    """
    import json
    import os

    def batches():
        with open(os.path.join(os.environ["CORPUS_ROOT"], "train.json")) as file:
            yield {"input_ids": json.load(file)}
    """,
    clue="CORPUS_ROOT",
)
def required_variable(scene):
    scene.env["CORPUS_ROOT"] = str(write(scene.mounted / "corpus/train.json").parent)


@case(
    FAILING,
    """
    import os

    LENGTH = int(os.getenv("MAX_SEQ_LEN", "4"))

    def batches():
        yield {"input_ids": list(range(LENGTH))}
    """,
    clue="MAX_SEQ_LEN",
)
def default_taken_at_import(scene):
    """The script sets the variable itself, and a worker silently gives a batch of another shape."""
    scene.prelude = 'import os\nos.environ["MAX_SEQ_LEN"] = "8"\n'


@case(
    FAILING,
    """
    import json
    import os

    def batches():
        cache = os.environ.get("HF_HOME", os.path.expanduser("~/.cache/huggingface"))
        with open(os.path.join(cache, "hub/models--gpt2/tokenizer.json")) as file:
            yield {"input_ids": json.load(file)}
    """,
    clue="HF_HOME",
)
def cache_moved_by_a_variable(scene):
    """The cache is mounted, but a worker looks for it in its home. The traceback shows only that path."""
    write(scene.mounted / "hf/hub/models--gpt2/tokenizer.json")
    scene.env["HF_HOME"] = str(scene.mounted / "hf")


# Code and state that only the job's process has.


@case(
    FAILING,
    """
    def batches():
        from text_cleaning import clean

        yield {"input_ids": list(clean(" Wafer ").encode())}
    """,
    clue="text_cleaning",
)
def module_beside_the_script(scene):
    write(scene.home / "text_cleaning.py", "def clean(text):\n    return text.strip().lower()\n")


@case(
    FAILING,
    """
    try:
        from subword_splitter import split
    except ImportError:
        split = str.split

    def batches():
        yield {"lengths": [len(piece) for piece in split("wafer-scale engine")]}
    """,
    clue="subword_splitter",
)
def optional_import_from_a_path_that_the_script_adds(scene):
    """The folder is mounted, but is not among the Python paths, so a worker silently splits in another way."""
    module = write(scene.mounted / "vendor/subword_splitter.py", "def split(text):\n    return text.split('-')\n")
    scene.prelude = f"import sys\nsys.path.insert(0, {str(module.parent)!r})\n"


@case(
    FAILING,
    """
    import pickle

    def batches():
        with open(f"{MOUNTED}/words.pkl", "rb") as file:
            yield {"input_ids": pickle.load(file).ids}
    """,
    clue="WordTable",
)
def pickle_of_a_class_in_the_script(scene):
    scene.prelude = dedent(f"""
        import pickle

        class WordTable:
            def __init__(self, ids):
                self.ids = ids

        with open({str(scene.mounted / "words.pkl")!r}, "wb") as file:
            pickle.dump(WordTable([11, 12, 13, 14]), file)
    """)


@case(
    FAILING,
    """
    from zoo.processors import PROCESSORS

    def batches():
        yield {"input_ids": PROCESSORS["ProteinProcessor"]("MKV")}
    """,
    clue="ProteinProcessor",
)
def registry_filled_by_the_script(scene):
    """Every module ships, but only the script imports the one that registers the processor."""
    write(scene.package / "processors.py", "PROCESSORS = {}\n")
    plugin = """
        from zoo.processors import PROCESSORS

        PROCESSORS["ProteinProcessor"] = lambda residues: list(residues.encode())
    """
    write(scene.package / "proteins.py", plugin)
    scene.prelude = "import zoo.proteins\n"


# Hosts that a worker cannot reach.


@case(
    FAILING,
    """
    import json
    from urllib.request import ProxyHandler, build_opener

    def batches():
        with build_opener(ProxyHandler({})).open("http://encodings.example/gpt2/ranks.json", timeout=10) as answer:
            yield {"input_ids": json.load(answer)}
    """,
    clue="encodings.example",
)
def download_from_a_public_host(scene):
    serve_tokens_as(scene, "encodings.example")


@case(
    FAILING,
    """
    import json
    from contextlib import closing
    from http.client import HTTPConnection

    def stop_words():
        try:
            with closing(HTTPConnection("corpora.example", timeout=10)) as connection:
                connection.request("GET", "/stop-words.json")
                return json.load(connection.getresponse())
        except OSError:
            return []

    def batches():
        dropped = stop_words()
        yield {"input_ids": [0 if token in dropped else token for token in range(9, 13)]}
    """,
    clue="corpora.example",
)
def download_whose_failure_is_swallowed(scene):
    """A worker silently keeps the stop words."""
    serve_tokens_as(scene, "corpora.example")


@case(
    FAILING,
    """
    import json
    from concurrent.futures import ThreadPoolExecutor
    from contextlib import closing
    from http.client import HTTPConnection

    def fetch(key):
        with closing(HTTPConnection("objects.lab.internal", 9000, timeout=10)) as connection:
            connection.request("GET", f"/corpus/{key}")
            return json.load(connection.getresponse())

    def batches():
        with ThreadPoolExecutor(1) as prefetcher:
            yield {"input_ids": prefetcher.submit(fetch, "00000.json").result()}
    """,
    clue="objects.lab.internal",
)
def prefetch_from_a_host_of_the_site(scene):
    """Only the user node reaches this host. Workers may reach others of the site, so no rehearsal can be certain."""
    serve_tokens_as(scene, "objects.lab.internal")


@case(
    FAILING,
    """
    import json
    from contextlib import closing
    from http.client import HTTPConnection

    def batches():
        with closing(HTTPConnection("127.0.0.1", PORT, timeout=10)) as connection:
            connection.request("GET", "/tokenize?text=wafer")
            yield {"input_ids": json.load(connection.getresponse())}
    """,
    clue=loopback_address,
)
def server_on_the_user_node(scene):
    scene.constants["PORT"] = serve_tokens(scene)


# Native code, whose calls Python does not see. Only the first library is outside the editable.


@case(
    FAILING,
    """
    import ctypes

    def batches():
        yield {"input_ids": [ctypes.CDLL("libcodec.so.1").codec()]}
    """,
    clue="libcodec.so.1",
    mended=True,
)
def library_of_a_site_module(scene):
    prepend_path(scene, "LD_LIBRARY_PATH", natives.site_module(scene.elsewhere / "codec")["LD_LIBRARY_PATH"])


@case(
    FAILING,
    """
    import ctypes
    from pathlib import Path

    def batches():
        token = ctypes.CDLL(str(Path(__file__).with_name("libtagger.so"))).first_token()
        if token < 0:
            raise RuntimeError("the tagger could not be initialised")
        yield {"input_ids": [token]}
    """,
    clue="ipadic",
)
def native_code_opens_a_file(scene):
    """The dictionary's path is compiled in, and the error does not give it."""
    code = """
        #include <stdio.h>
        int first_token(void) {
            FILE* dictionary = fopen(DICTIONARY, "r");
            if (!dictionary) return -1;
            int token = fgetc(dictionary);
            fclose(dictionary);
            return token;
        }
    """
    natives.library(scene.package / "libtagger.so", code, f'-DDICTIONARY="{write(scene.elsewhere / "ipadic/sys.dic")}"')


@case(
    FAILING,
    """
    import ctypes
    from pathlib import Path

    def batches():
        rate = ctypes.CDLL(str(Path(__file__).with_name("libresample.so"))).sample_rate()
        yield {"offsets": [rate * second for second in range(4)]}
    """,
    clue="AUDIO_SAMPLE_RATE",
)
def native_code_reads_a_variable(scene):
    """A worker silently resamples at another rate."""
    code = """
        #include <stdlib.h>
        int sample_rate(void) {
            const char* rate = getenv("AUDIO_SAMPLE_RATE");
            return rate ? atoi(rate) : 44100;
        }
    """
    natives.library(scene.package / "libresample.so", code)
    scene.env["AUDIO_SAMPLE_RATE"] = "16000"


@case(
    FAILING,
    """
    import ctypes
    from pathlib import Path

    def batches():
        size = ctypes.CDLL(str(Path(__file__).with_name("libfeatures.so"))).fetch(PORT)
        if size < 0:
            raise RuntimeError("the feature store is unavailable")
        yield {"sizes": [size]}
    """,
    clue=loopback_address,
)
def native_code_connects(scene):
    code = r"""
        #include <arpa/inet.h>
        #include <unistd.h>
        int fetch(int port) {
            struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
            char request[] = "GET / HTTP/1.0\r\n\r\n", answer[512];
            int store = socket(AF_INET, SOCK_STREAM, 0), size = -1;
            if (connect(store, (struct sockaddr*)&address, sizeof address) == 0 &&
                write(store, request, sizeof request - 1) > 0)
                size = recv(store, answer, sizeof answer, MSG_WAITALL);
            close(store);
            return size;
        }
    """
    natives.library(scene.package / "libfeatures.so", code)
    scene.constants["PORT"] = serve_tokens(scene)


# Child programs. The last three are on the mount, so a worker can start them.


@case(
    FAILING,
    """
    import subprocess

    def batches():
        yield {"input_ids": [int(subprocess.check_output(["phonemize", "wafer"]))]}
    """,
    clue="phonemize",
    mended=True,
)
def program_on_the_users_path(scene):
    code = '#include <stdio.h>\n#include <string.h>\nint main(int n, char** words) { printf("%zu", strlen(words[1])); }'
    prepend_path(scene, "PATH", natives.program(scene.elsewhere / "speech/bin/phonemize", code).parent)


@case(
    FAILING,
    """
    import json
    import os
    import shlex

    def batches():
        with os.popen("gzip -dc " + shlex.quote(f"{MOUNTED}/train.jsonl.gz")) as lines:
            for line in lines:
                yield {"input_ids": json.loads(line)}
    """,
    clue="gzip",
    mended=True,
)
def system_program_in_a_shell_command(scene):
    """Python starts only the shell, which a worker has. Nothing checks its status, so the loader gives no batch."""
    write(scene.mounted / "train.jsonl.gz", gzip.compress(TOKENS.encode()))


@case(
    FAILING,
    """
    import os
    import subprocess

    VERSION = subprocess.check_output(["git", "describe", "--always"], cwd=os.path.dirname(__file__), text=True)

    def batches():
        yield {"input_ids": [11, 12, 13, 14]}
    """,
    clue="git",
)
def version_asked_of_the_repository(scene):
    """Shipping git does not mend this, since the repository around the package does not ship."""
    git = ["git", "-C", scene.package.parent, "-c", "user.name=tests", "-c", "user.email=tests@example.org"]
    env = {"PATH": "/usr/bin:/bin"}
    run(*git, "init", "--quiet", env=env)
    run(*git, "commit", "--quiet", "--allow-empty", "--message=Start", env=env)


@case(
    FAILING,
    """
    import subprocess

    def batches():
        yield {"input_ids": list(subprocess.check_output([f"{MOUNTED}/bin/ocr"]))}
    """,
    clue="eng.traineddata",
)
def child_opens_a_file(scene):
    """The model's path is compiled in, and the program names it on its standard error."""
    code = """
        #include <stdio.h>
        int main(void) {
            FILE* model = fopen(MODEL, "r");
            if (!model) return perror(MODEL), 1;
            putchar(fgetc(model));
        }
    """
    model = write(scene.elsewhere / "tessdata/eng.traineddata")
    natives.program(scene.mounted / "bin/ocr", code, f'-DMODEL="{model}"')


@case(
    FAILING,
    """
    import subprocess

    def batches():
        yield {"input_ids": list(subprocess.check_output([f"{MOUNTED}/bin/tag-language", "wafer"]))}
    """,
    clue="TARGET_LANGUAGE",
)
def child_reads_a_variable(scene):
    """A worker silently tags the text with another language."""
    write(scene.mounted / "bin/tag-language", '#!/bin/sh\necho "<${TARGET_LANGUAGE:-en}> $1"\n').chmod(0o755)
    scene.env["TARGET_LANGUAGE"] = "de"


class TokensStream(StreamRequestHandler):
    def handle(self):
        self.wfile.write(TOKENS.encode())


@case(
    FAILING,
    """
    import json
    import subprocess

    def batches():
        yield {"input_ids": json.loads(subprocess.check_output([f"{MOUNTED}/bin/query"]))}
    """,
    clue="sampledb.sock",
)
def child_connects_to_a_local_daemon(scene):
    """The database listens on a Unix socket, whose path is compiled into its client."""
    code = r"""
        #include <stdio.h>
        #include <sys/socket.h>
        #include <sys/un.h>
        int main(void) {
            struct sockaddr_un address = {AF_UNIX, SOCKET};
            int database = socket(AF_UNIX, SOCK_STREAM, 0);
            if (connect(database, (struct sockaddr*)&address, sizeof address) != 0)
                return fputs("could not connect to the database\n", stderr), 2;
            char row[64];
            fwrite(row, 1, recv(database, row, sizeof row, MSG_WAITALL), stdout);
        }
    """
    path = local_folder(scene, "/tmp") / "sampledb.sock"
    natives.program(scene.mounted / "bin/query", code, f'-DSOCKET="{path}"')
    server = scene.stack.enter_context(UnixStreamServer(str(path), TokensStream))
    path.chmod(0o666)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    scene.stack.callback(server.shutdown)
