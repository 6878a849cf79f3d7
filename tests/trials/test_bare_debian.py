"""The README's two commands in a bare Debian 12 root, which shows that no install step is missing.

    sudo scripts/pytest -s tests/trials/test_bare_debian.py

It tries the last commit. The root gets this machine's ways to its package mirrors, and nothing else.
"""

import os
import shutil
import subprocess
from pathlib import Path

from rig.commands import ROOT, run

MIRROR_SETTINGS = ["/etc/hosts", "/etc/resolv.conf", "/etc/pip.conf", "/usr/local/share/ca-certificates"]
MIRROR_VARIABLES = ["PIP_INDEX_URL", "PIP_CERT", "PIP_DEFAULT_TIMEOUT", "http_proxy", "https_proxy", "no_proxy"]

# A true root, not a chroot, in which podman could not start containers. The mounts end with the namespace.
ENTER = """
mount --bind "$0" "$0"
cd "$0"
for folder in dev proc sys; do mount --rbind "/$folder" "$folder"; done
pivot_root . mnt
cd /checkout
umount --lazy /mnt
exec "$@"
"""


def make_root(root):
    run(ROOT / "scripts/debian-root", root, "--variant=minbase", timeout=1800)
    for path in filter(Path.exists, map(Path, MIRROR_SETTINGS)):
        copy = root / path.relative_to("/")
        if path.is_dir():
            shutil.copytree(path, copy, dirs_exist_ok=True)
        else:
            shutil.copy(path, copy)
    (root / "checkout").mkdir()
    run("tar", "-x", "-C", root / "checkout", input=run("git", "-C", ROOT, "archive", "HEAD", text=False), text=False)


def run_inside(root, command):
    env = {name: os.environ[name] for name in MIRROR_VARIABLES if name in os.environ}
    env |= {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root"}
    enter = ["unshare", "--mount", "--propagation=private", "sh", "-ec", ENTER, root, command]
    done = subprocess.run(enter, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
    print(done.stdout)
    assert done.returncode == 0
    return done.stdout


def test_the_readmes_two_commands(tmp_path):
    assert os.geteuid() == 0, "making and entering a root needs root"
    root = tmp_path / "root"
    make_root(root)
    assert run_inside(root, "scripts/quickstart").startswith("oci:")
    assert "100% tests passed" in run_inside(root, "scripts/test")
    assert not (root / "usr/sbin/policy-rc.d").exists()
    enabled = [unit.name for unit in root.glob("etc/systemd/system/*.wants/*")]
    assert not [name for name in enabled if name.startswith(("docker-registry", "podman"))]
