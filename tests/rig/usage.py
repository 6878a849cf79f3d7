"""What the program's help says that it takes."""

import re


def commands_of(cswbuild):
    listing = cswbuild("--help").stdout.partition("\nCommands")[2].partition("\n\n")[0]
    commands = re.findall(r"^  (\S+)", listing, re.MULTILINE)
    assert "build" in commands
    return commands


def options_of(cswbuild, command):
    """The long flags that the command's help describes, or names as also accepted."""
    text = cswbuild(command, "--help").stdout
    also = text.partition("\nAlso accepted")[2].partition("\n")[2].partition("\n\n")[0]
    return {*re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", text, re.MULTILINE), *also.split()}


def examples_of(cswbuild, command):
    return re.findall(r"^  # .*\n  (.*)", cswbuild(command, "--help").stdout, re.MULTILINE)


def described_options(cswbuild, command):
    """For each option that the command's help describes: its short flag, its flag and value, and the description."""
    text = re.sub(r"\n {30,}", " ", cswbuild(command, "--help").stdout)
    return re.findall(r"^  (?:(-\w),|   ) (--[\w-]+(?: [^\s]+)?) {2,}(.*)", text, re.MULTILINE)
