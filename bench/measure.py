"""What one command costs."""

import json
import os
import subprocess
import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

Word = str | Path

# Linux counts a child's peak from that of the process that starts it, so a small one must do so.
STARTER = """
import os, sys, time
def read():
    return int(open("/proc/self/io").readline().split()[1])
before, start = read(), time.monotonic()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n[{time.monotonic() - start}, {usage.ru_maxrss * 1024}, {read() - before}]", file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass
class Cost:
    seconds: float
    peak: int  # Bytes, of the largest process.
    read: int  # Bytes, of any file.
    stdout: str


def plain_variables(home: Path) -> dict[str, str]:
    """They cut a command off from this machine's settings."""
    return {"PATH": os.environ["PATH"], "HOME": str(home), "PIP_CONFIG_FILE": os.devnull}


def measure(
    *command: Word, home: Path, variables: Mapping[str, str] | None = None, statuses: Collection[int] = (0,)
) -> Cost:
    """Runs a command that must end with one of `statuses`. Without `variables`, its temporary files go in `home`."""
    env = variables or plain_variables(home) | {"TMPDIR": str(home)}
    words = [sys.executable, "-I", "-S", "-c", STARTER, *map(str, command)]
    done = subprocess.run(words, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode not in statuses:
        raise subprocess.CalledProcessError(done.returncode, words[5:], done.stdout, done.stderr)
    seconds, peak, read = json.loads(done.stderr.splitlines()[-1])
    return Cost(seconds, peak, read, done.stdout)
