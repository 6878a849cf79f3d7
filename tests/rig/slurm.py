"""A real Slurm with one node, on loopback, with a munge of its own."""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from rig.commands import run
from rig.servers import refusing

NODE = "cpu"
NODE_MEGABYTES = 4000

# It stands for the node that holds the Cerebras system, and has no daemon: its port refuses connections.
GRES_NODE = "wafer"

CONFIG = """
ClusterName=tests
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=100
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
NodeName={node} NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory={memory}
NodeName={gres_node} NodeAddr=127.0.0.2 Port={ports[2]} State=DOWN
PartitionName=all Nodes=ALL Default=YES
"""


def wait_until(is_done, explain, seconds=60):
    deadline = time.monotonic() + seconds
    while not is_done():
        assert time.monotonic() < deadline, explain()
        time.sleep(0.1)


class Slurm:
    """Its daemons last for the length of a `with` block. Clients find it through `env`."""

    def __init__(self, settings=""):
        self.settings = settings

    def __enter__(self):
        with ExitStack() as stack:
            # Not under pytest's folder: the path of a socket is limited in length.
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))
            self.folder.chmod(0o755)
            self.env = {"SLURM_CONF": str(self.folder / "slurm.conf")}
            self.log = self.folder / "log"
            self._start_munge(stack)
            with refusing() as first, refusing() as second:
                ports = [host.partition(":")[2] for host in (first, second)]
            held = stack.enter_context(socket.socket())
            held.bind(("127.0.0.2", 0))
            ports.append(held.getsockname()[1])
            values = {"folder": self.folder, "user": getpass.getuser(), "node": NODE, "gres_node": GRES_NODE}
            (self.folder / "slurm.conf").write_text(
                CONFIG.format(ports=ports, memory=NODE_MEGABYTES, **values) + self.settings
            )
            (self.folder / "state").mkdir()
            (self.folder / "spool").mkdir()
            self._start(stack, "slurmctld", "-D")
            self._start(stack, "slurmd", "-D", "-N", NODE)
            wait_until(self._is_idle, self.log.read_text)
            stack.callback(self, "scancel", "--me")
            self.stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self.stack.close()

    def __call__(self, *command, env=None, **options):
        variables = {"PATH": os.defpath} | self.env | (env or {})
        return run(*command, env={name: str(value) for name, value in variables.items()}, **options)

    def _is_idle(self):
        assert "fatal:" not in self.log.read_text(), self.log.read_text()
        state = subprocess.run(["sinfo", "-h", "-n", NODE, "-o", "%t"], env=self.env, capture_output=True, text=True)
        return state.stdout.strip() == "idle"

    def _start(self, stack, name, *arguments):
        program = shutil.which(name, path=f"/usr/sbin:{os.environ['PATH']}")
        assert program, f"there is no `{name}`: run `scripts/install-packages test`"
        log = stack.enter_context(self.log.open("a"))
        daemon = subprocess.Popen([program, *arguments], env=self.env, stdout=log, stderr=log, cwd=self.folder)
        stack.enter_context(daemon)
        stack.callback(daemon.kill)

    def _start_munge(self, stack):
        key = self.folder / "munge.key"
        key.touch(mode=0o600)
        key.write_bytes(os.urandom(128))
        files = [f"--{name}-file={self.folder}/munge.{name}" for name in ("key", "pid", "seed")]
        self._start(stack, "munged", "--foreground", f"--socket={self.folder}/munge.socket", *files)
        wait_until((self.folder / "munge.socket").exists, self.log.read_text)

    def finished(self, job):
        """Waits for the job to end, and returns its fields."""

        def fields():
            return dict(word.partition("=")[::2] for word in self("scontrol", "show", "job", job).split())

        wait_until(lambda: fields()["JobState"] in ("COMPLETED", "FAILED"), self.log.read_text, seconds=180)
        return fields()
