"""Submits one case as a job, under each kind of isolation."""

import os
import re

from rig.clients import TO_RUN, client_venv_at
from rig.jobs import FLAGGED, Submitter
from rig.loaders.case import Scene

# With the last two, the bubblewrap on PATH acts as on a kernel that refuses it a namespace.
ISOLATIONS = ["bubblewrap", "podman", "none"]
REFUSING_BUBBLEWRAP = "#!/bin/sh\necho 'bwrap: No permissions to create a new namespace' >&2\nexit 1\n"
SCRIPT = "{prelude}\nimport train\n\ntrain.main()\n"


def programs_without_isolation(folder):
    """A folder for PATH with the system's programs, but no container runtime and no bubblewrap that starts."""
    folder.mkdir()
    for program in os.scandir("/usr/bin"):
        if program.name not in ("apptainer", "bwrap", "podman", "singularity"):
            (folder / program.name).symlink_to(program.path)
    (folder / "bwrap").write_text(REFUSING_BUBBLEWRAP)
    (folder / "bwrap").chmod(0o755)
    return folder


def submit_case(case, cswbuild, folder, env):
    """The job's result, with the `clue` that its report must have if the case is one that fails."""
    user = Submitter(cswbuild, client_venv_at(folder / "venv", TO_RUN), rehearses=True)
    scene = Scene(user.home, folder / "mounted", folder / "elsewhere", user.source / "zoo", user.venv.site, dict(env))
    for each in (scene.mounted, scene.elsewhere):
        each.mkdir()
    (scene.package / "__init__.py").touch()
    with scene.stack:
        case.install(scene)
        (user.home / "run.py").write_text(SCRIPT.format(prelude=scene.prelude))
        arguments = [*FLAGGED, "--mount_dirs", scene.mounted, *scene.arguments]
        result = user.submit(*arguments, under=user.launch(), env=scene.env, status=None)
    result.clue = case.clue_in(scene)
    return result


def findings_in(result, levels):
    """The text of each finding of these levels, with its hint and its traceback."""
    return re.findall(rf"^(?:{levels})\[.*\n(?:[ \t].*\n)*", result.stderr, re.MULTILINE)


def is_named(case, result):
    """Whether a job that would fail on its workers is told why, or is mended."""
    levels = "note(?=.added)" if case.mended else "error|warning"
    return any(result.clue in text for text in findings_in(result, levels))


def is_stopped(result):
    return result.status != 0 or not result.executions
