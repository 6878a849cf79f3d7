"""The Markdown pages of the checkout, taken apart."""

import re
from dataclasses import dataclass

from rig.commands import ROOT

FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)

# A line of a `sh` block is run unless it starts with one of these.
NOT_RUN = {
    ".ci/run": "it runs this test",
    "scripts/test": "it runs this test",
    "scripts/pytest": "it runs this test",
    "scripts/lint": ".ci/run runs it",
    "scripts/sanitize": ".ci/run runs it",
    "scripts/install-packages": ".ci/run runs it",
    "scripts/quickstart": "it compiles the program; tests/trials/test_bare_debian.py runs it",
    "cmake --preset": "it compiles the program again",
    "cmake --build": "it compiles the program again",
    "scripts/fuzz": "it compiles the program again, and then takes minutes",
    "scripts/build-portable": "it compiles the program again",
    "sudo scripts/pytest": "it is a trial of what scripts/build-portable made",
    "CSWBUILD=build/portable/objects/cswbuild bench/run": "it is the benchmark, which takes minutes and gigabytes",
    "pip install cswbuild-*.whl": "it needs what scripts/build-portable made; tests/trials/test_portable.py runs it",
    "pip install cerebras_pytorch": "it takes gigabytes; the tutorial's venv has the Cerebras client without torch",
}


def runnable(commands):
    lines = commands.replace("\\\n", "").splitlines(keepends=True)
    return "".join(line for line in lines if not line.strip().startswith(tuple(NOT_RUN)))


@dataclass
class Page:
    name: str

    def __str__(self):
        return self.name

    @property
    def path(self):
        return ROOT / self.name

    @property
    def prose(self):
        return FENCE.sub("", self.path.read_text())

    @property
    def languages(self):
        return {language for _, language, _ in FENCE.findall(self.path.read_text())}

    def blocks(self, wanted):
        return [text for _, language, text in FENCE.findall(self.path.read_text()) if language == wanted]

    @property
    def links(self):
        return re.findall(r"\]\(([^)\s]+)\)", self.prose)

    @property
    def anchors(self):
        """As GitHub makes them of the headings."""
        headings = re.findall(r"^#+ (.*)", self.prose, re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    def rows(self, section):
        """The cells of the tables under a second-level heading, without their heads, backticks and link targets."""
        text = self.prose.partition(f"\n## {section}\n")[2].partition("\n## ")[0]
        text = re.sub(r"\[([^][]+)\]\([^)]+\)", r"\1", re.sub(r"(?m)^\|.*\n\|-.*", "", text)).replace("`", "")
        rows = [re.split(r"(?<!\\)\|", line)[1:-1] for line in text.splitlines() if line.startswith("|")]
        return [[cell.strip().replace("\\|", "|") for cell in row] for row in rows]


PAGES = [Page(str(path.relative_to(ROOT))) for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])]
TUTORIAL = Page("docs/tutorial.md")
