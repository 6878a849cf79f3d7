"""Three users build, run, queue, tag and prune at random, in one repository and one folder of snapshots.

A model, which knows nothing of claims, keeps track of what each of them may still need.
"""

import os
import pwd
import random
import shutil
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from rig.history import path_without_slurm, waiting_podman
from rig.images import copy_image
from rig.product import Cswbuild
from rig.registry import Registry
from rig.released import tiny_base
from rig.slurm import Slurm
from rig.venvs import Venv

ACCOUNTS = ("daemon", "bin", "nobody")
GROUP = 100
VERSIONS = 10
TAGS = ("paper", "demo")


class User:
    def __init__(self, site, account):
        self.site, self.cswbuild = site, Cswbuild(site.folder / account)
        self.venv = site.venv.copy(self.cswbuild.home / "venv")
        self.without_slurm = {"PATH": path_without_slurm(self.cswbuild.home / "bin")}
        self.runtime = waiting_podman(self.cswbuild)
        self.cswbuild.program = site.program
        self.cswbuild.env |= site.slurm.env | {"CSWBUILD_BASE": site.base}
        uid = pwd.getpwnam(account).pw_uid
        self.cswbuild.identity = {"user": uid, "group": GROUP, "extra_groups": [], "umask": 0o002}
        for path in [self.cswbuild.home, *self.cswbuild.home.rglob("*")]:
            os.lchown(path, uid, GROUP)
        self.used = []  # The images that this user has not let go of, the most recently used last.
        self.running, self.waiting = [], []

    def use(self, image):
        self.used = [each for each in self.used if each != image] + [image]

    def build(self, draw, *options):
        (self.venv.site / "work.py").write_text(f"VERSION = {draw.randrange(VERSIONS)}\n")
        place = draw.choice([["--registry", self.site.repository], ["--output", f"dir:{self.site.snapshots}"]])
        built = self.cswbuild.build(self.venv, *place, *options)
        assert not built.findings("claim-unrecorded"), built.stderr
        image = built.image if "--registry" in place else "dir:" + built.report["snapshot"]["path"]
        self.use(image)
        return image

    def tag(self, draw):
        tag = draw.choice(TAGS)
        image = self.build(draw, "--tag", tag)
        self.site.tagged[tag, image.startswith("dir:")] = image

    def start(self, image):
        if image.startswith("dir:"):
            job = subprocess.Popen(
                ["/bin/sh", "-c", "echo; read _", image], stdin=-1, stdout=-1, text=True, **self.cswbuild.identity
            )
        else:
            words = ["exec", "--runtime", self.runtime, "--image", image, "--", "true"]
            job = self.cswbuild.start(*words, stdin=subprocess.PIPE, env=self.without_slurm)
            self.use(image)
        assert job.stdout.readline() == "\n"
        self.running.append((job, image))

    def run(self, draw):
        self.start(draw.choice(self.used) if self.used else self.build(draw))

    def borrow(self, draw):
        pushed = sorted(image for user in self.site.users for image in user.used if not image.startswith("dir:"))
        if pushed:
            self.start(draw.choice(pushed))

    def kill(self, _):
        if self.running:
            job, _ = self.running.pop(0)
            job.kill()
            job.communicate()

    def queue(self, draw):
        if self.used:
            words = ["sbatch", "--parsable", "--hold", "--chdir=/", "--wrap", ". ./env.sh; python run.py"]
            self.waiting.append((self.site.slurm(*words, **self.cswbuild.identity).strip(), draw.choice(self.used)))

    def dequeue(self, _):
        if self.waiting:
            job, image = self.waiting.pop(0)
            self.start(image)
            self.site.slurm("scancel", job)

    def prune(self, draw, keep=None):
        keep = draw.randrange(3) if keep is None else keep
        report = self.cswbuild("images", "prune", "--older-than", "0", "--keep", keep, "--json").report
        self.site.counts["removed"] += len(report["removed"])
        left_to_others = {each["image"] for each in report["kept"] if "still claim" in each["reason"]}
        self.site.counts["left to others"] += len(left_to_others)
        let_go = left_to_others | {each["image"] for each in report["removed"]}
        needed = {image for _, image in self.running + self.waiting}
        for in_folder in (True, False):
            needed.update([image for image in reversed(self.used) if image.startswith("dir:") == in_folder][:keep])
        assert not needed & let_go
        self.used = [image for image in self.used if image not in let_go]


class Site:
    def __init__(self, folder, registry, slurm):
        self.folder, self.registry, self.slurm = folder, registry, slurm
        self.repository, self.snapshots = registry.new_repository(), folder / "snapshots"
        self.snapshots.mkdir()
        os.chown(self.snapshots, 0, GROUP)
        self.snapshots.chmod(0o2775)
        self.base, self.venv = tiny_base(folder / "base"), Venv.make(folder / "venv")
        self.program = shutil.copy(Cswbuild(folder / "root").program, folder)
        self.tagged, self.counts = {}, Counter()
        self.users = [User(self, account) for account in ACCOUNTS]

    def check(self):
        there = {f"{self.repository}@{digest}" for digest in self.registry.tagged(self.repository).values()}
        there |= {f"dir:{path.parent}" for path in self.snapshots.glob("snapshots/*/cswbuild-manifest")}
        needed = set(self.tagged.values())
        for user in self.users:
            needed.update(user.used, (image for _, image in user.running + user.waiting))
        assert needed <= there

    def let_go_of_all(self, draw):
        for user in self.users:
            while user.waiting:
                user.dequeue(draw)
            while user.running:
                user.kill(draw)
        for tag in TAGS:
            copy_image(self.base, f"{self.repository}:{tag}")
        for link in [*self.snapshots.glob("current"), *self.snapshots.glob("tags/*")]:
            link.unlink()
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda user: user.prune(draw, keep=0), self.users))


def share_and_prune(folder, steps, seed):
    """Each step is one user's. Half of them run beside a prune of another user's. Returns what happened, in counts."""
    draw = random.Random(seed)
    actions = {"build": 8, "prune": 4, "run": 2, "borrow": 1, "kill": 4, "queue": 1, "dequeue": 3, "tag": 1}
    with Registry(folder / "registry") as registry, Slurm() as slurm, ThreadPoolExecutor() as pool:
        site = Site(folder, registry, slurm)
        try:
            for _ in range(steps):
                user, other = draw.sample(site.users, 2)
                (action,) = draw.choices(list(actions), list(actions.values()))
                # An image that is only a colleague's may rightly go just before it is asked for.
                is_beside = action != "borrow" and draw.random() < 0.5
                beside = is_beside and pool.submit(other.prune, random.Random(draw.random()))
                getattr(user, action)(random.Random(draw.random()))
                if beside:
                    beside.result()
                site.counts[action] += 1
                site.check()
        finally:
            site.let_go_of_all(draw)
        left = [*sorted(set(registry.all_tags(site.repository)) ^ set(TAGS)), *site.snapshots.glob("*/*")]
        assert not left, left
    assert site.counts["removed"] > 0 < site.counts["left to others"]
    return site.counts
