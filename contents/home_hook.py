import os
import pwd

ADDED = os.path.join("/opt", "cswbuild", "added")  # A snapshot sets its own.


def added_to_home() -> "list[str]":
    """What `--add-file` took from the home folder, as seen from there."""
    links = f"{ADDED}/home-links"
    names = os.listdir(links) if os.path.isdir(links) else []
    return sorted(os.readlink(f"{links}/{name}")[len("../home/") :] for name in names)


def private_folder() -> str:
    """Other users may share `/tmp`, and may have taken the usual name."""
    parent = os.environ.get("TMPDIR", "")
    usual = f"{parent if os.access(parent, os.W_OK) else '/tmp'}/cswbuild-home-{os.getuid()}"
    try:
        os.mkdir(usual, 0o700)
    except FileExistsError:
        found = os.lstat(usual)
        if (found.st_uid, found.st_mode & 0o170077) != (os.getuid(), 0o040000):
            usual += f"-{os.urandom(8).hex()}"
            os.mkdir(usual, 0o700)
    return usual


def make_home(added: "list[str]", subfolder: str) -> str:
    home = os.path.normpath(f"{private_folder()}/{subfolder}")
    os.makedirs(home, exist_ok=True)
    for path in added:
        os.makedirs(os.path.dirname(f"{home}/{path}"), exist_ok=True)
        try:
            os.symlink(f"{ADDED}/home/{path}", f"{home}/{path}")
        except FileExistsError:
            continue
    return home


def settle_in(base_home: str, subfolder: str = "") -> None:
    """Gives Python a user name and a writable home, unless the job has set its own."""
    try:
        listed = pwd.getpwuid(os.getuid()).pw_dir
    except KeyError:
        listed = "/"
        if not any(os.environ.get(name) for name in ("LOGNAME", "USER", "LNAME", "USERNAME")):
            os.environ["USER"] = os.environ["LOGNAME"] = "worker"
    home = os.environ.get("HOME") or listed
    if home not in ("/", listed, base_home):
        return
    added = added_to_home()
    if home == "/" or not os.access(home, os.W_OK) or not all(os.path.exists(f"{home}/{path}") for path in added):
        try:
            os.environ["HOME"] = make_home(added, subfolder)
        except OSError:  # With no writable folder at all, Python must still start.
            return
