"""Tab completion, typed into an interactive bash that has no bash-completion package."""

import os
import pty
import re
import select
import subprocess
import termios

import pytest

from rig.product import Cswbuild
from rig.usage import commands_of, options_of

# Ctrl-T shows the line as it stands.
BASHRC = r"""
set -u
shopt -s failglob
source <(cswbuild completion bash)
show_line() { printf '<<%s>>\n' "$READLINE_LINE"; }
bind -x '"\C-t": show_line'
bind 'set bell-style none'
"""


class Bash:
    def __init__(self, cswbuild, settings):
        (cswbuild.home / ".bashrc").write_text(BASHRC + settings)
        variables = {"HOME": cswbuild.home, "PATH": cswbuild.program.parent, "TERM": "dumb", "INPUTRC": os.devnull}
        self.terminal, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (24, 2000))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        command = ["/bin/bash", "--rcfile", ".bashrc", "-i"]
        self.process = subprocess.Popen(command, cwd=cswbuild.home, env=variables, start_new_session=True, **streams)
        os.close(theirs)
        self.after("")

    def after(self, keys):
        """The line that typing `keys` leaves."""
        os.write(self.terminal, f"\x05\x15{keys}\x14".encode())
        shown = b""
        while not (line := re.search(rb"<<(.*)>>\r\n.*[$#] ", shown, re.DOTALL)):
            assert select.select([self.terminal], [], [], 60)[0], shown
            shown += os.read(self.terminal, 65536)
        assert not keys or b"bash: " not in shown
        return line[1].decode()

    def offers(self, line):
        """Every completion of the last word, as Alt-* inserts them."""
        return set(self.after(f"{line}\x1b*").removeprefix(line[: line.rindex(" ")]).split())


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    program = Cswbuild(tmp_path_factory.mktemp("completion") / "home")
    for folder in ("venv/bin", "my images/june", "data", "it's"):
        (program.home / folder).mkdir(parents=True)
    for file in ("venv.txt", "base image.tar", "my images/worker.sif", "$(touch ran).pem"):
        (program.home / file).touch()
    return program


@pytest.fixture(scope="module", params=["", "COMP_WORDBREAKS=${COMP_WORDBREAKS//[:=]}"], ids=["usual", "fewer-breaks"])
def bash(request, program):
    bash = Bash(program, request.param)
    yield bash
    bash.process.kill()
    bash.process.wait()
    os.close(bash.terminal)


@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("ins", "inspect "),
        ("help mi", "help mirror "),
        ("--vers", "--version "),
        ("--venv scan che", "--venv scan check "),
        ("-v exec --dry", "-v exec --dry-run "),
        ("scan --dry", "scan --dry"),
        ("--no-off", "--no-offline "),
        ("--compression z", "--compression zstd "),
        ("--compression=z", "--compression=zstd "),
        ("--offline=f", "--offline=false "),
        ("--allow missing-lib", "--allow missing-library "),
        ("--tag v", "--tag v"),
        ("cache p", "cache prune "),
        ("cache prune p", "cache prune p"),
        ("hook --venv venv st", "hook --venv venv status "),
        ("--venv ve", "--venv venv/"),
        ("--venv=ve", "--venv=venv/"),
        ("--venv ~/ve", "--venv ~/venv/"),
        ("--venv it", r"--venv it\'s/"),
        ("--venv my", r"--venv my\ images/"),
        (r"--venv my\ images/j", r"--venv my\ images/june/"),
        ("mirror -r venv.", "mirror -r venv.txt "),
        ("debug-args 'base i", "debug-args 'base image.tar' "),
        (r"--ca-cert \$", r"--ca-cert \$\(touch\ ran\).pem "),
        ("exec --mount_dirs venv,da", "exec --mount_dirs venv,data/"),
        ("--base h", "--base host "),
        ("-o s", "-o sif:"),
        ("-o oci:ve", "-o oci:venv/"),
        ("--output=dir:my", r"--output=dir:my\ images/"),
        ("-o dir:~/da", "-o dir:{home}/data/"),
        ("-o oci:$HOME/da", "-o oci:{home}/data/"),
        (r"--base sif:my\ images/w", r"--base sif:my\ images/worker.sif "),
        ('inspect "oci-archive:ba', 'inspect "oci-archive:base image.tar" '),
        ("inspect oci:ba", "inspect oci:ba"),
        ("copy oci:venv:tag docker-archive:ba", r"copy oci:venv:tag docker-archive:base\ image.tar "),
        ("diff host/repo:tag ve", "diff host/repo:tag venv/"),
        ("launch -- python --ven", "launch -- python --ven"),
        ("exec python --ven", "exec python --ven"),
        ("exec -- cat venv.", "exec -- cat venv.txt "),
    ],
)
def test_tab(bash, program, typed, completed):
    assert bash.after(f"cswbuild {typed}\t") == "cswbuild " + completed.format(home=program.home)
    assert not (program.home / "ran").exists()


def test_what_follows_the_cursor_is_left_alone(bash):
    assert bash.after("cswbuild --venv ve --json" + "\x02" * len(" --json") + "\t") == "cswbuild --venv venv/ --json"


def test_every_command_and_each_of_its_options_is_offered(bash, program):
    assert bash.offers("cswbuild ") == {*commands_of(program), "help"}
    for command in commands_of(program):
        assert bash.offers(f"cswbuild {command} --") == options_of(program, command) - {"--version"} | {"--help"}


def test_choices_are_all_offered(bash):
    assert bash.offers("cswbuild --source ") == {"auto", "venv", "wheels"}
    assert bash.offers("cswbuild hook ") == {"install", "remove", "status"}
    assert bash.offers("cswbuild -o ") == {"oci:", "oci-archive:", "docker-archive:", "sif:", "dir:"}


def test_the_script_is_printed_whatever_the_settings(cswbuild):
    script = cswbuild("completion").stdout
    cswbuild.config.write_text("][")
    assert cswbuild("completion", "bash", env={"CSWBUILD_JSON": 1}).stdout == script


def test_another_shell_is_refused(cswbuild):
    assert "no completion for `zsh`" in cswbuild("completion", "zsh", status=2).error
