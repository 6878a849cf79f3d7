"""The params of every Model Zoo release reach a job byte for byte, with the flag on and off.

    CSWBUILD_TEST_BIN=build/release/cswbuild scripts/pytest -s tests/trials/test_model_zoo_params.py

TRIAL_MODELZOOS names a folder with a checkout of each release. A file that several releases share is tried once.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rig.clients import TO_LOAD, client_venv_at
from rig.jobs import FIELD

JOB = "import sys; print(open(sys.argv[sys.argv.index('--params') + 1], 'rb').read().hex(), *sys.argv[1:4])"


def test_params_are_left_alone(cswbuild, repository, tmp_path):
    files = {file.read_bytes(): file for file in sorted(Path(os.environ["TRIAL_MODELZOOS"]).rglob("*.y*ml"))}
    assert files
    venv = client_venv_at(tmp_path / "venv", TO_LOAD)
    image = cswbuild.build(venv, "--registry", repository).image
    (cswbuild.home / "on.txt").write_text(FIELD)
    launch = ["launch", "--image", image, "--allow=missing-python-path", "--", venv.python, "-c", JOB]

    def is_flagged(content, *flag):
        words = ["CSX", "--params", str(files[content])]
        result = cswbuild(*launch, *words, "--model_dir", "model", *flag)
        assert result.stdout == f"{content.hex()} {' '.join(words)}\n"
        assert files[content].read_bytes() == content
        return image in result.stderr

    with ThreadPoolExecutor(2) as pool:
        assert not any(pool.map(is_flagged, files))
        flagged = sum(pool.map(lambda content: is_flagged(content, "--debug_args_path", "on.txt"), files))
    print(f"\n{len(files)} files; {len(files) - flagged} of them start no workers")
    assert flagged > len(files) / 2
