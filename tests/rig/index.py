"""A static package index that logs its requests."""

import hashlib
import shutil
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import SimpleHTTPRequestHandler
from pathlib import Path

from packaging.utils import parse_wheel_filename

from rig.servers import serving


@dataclass
class Index:
    folder: Path
    url: str = ""
    requests: list = field(default_factory=list)  # The paths that were asked for.
    delay: float = 0  # Of each page, in seconds.

    def publish(self, *wheels):
        for wheel in wheels:
            project = self.folder / "simple" / parse_wheel_filename(wheel.name)[0]
            project.mkdir(parents=True, exist_ok=True)
            shutil.copy(wheel, project)
            digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
            with open(project / "index.html", "a") as page:
                page.write(f'<a href="{wheel.name}#sha256={digest}">{wheel.name}</a>\n')


@contextmanager
def serving_index(folder):
    index = Index(folder)

    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=folder)

        def do_GET(self):
            time.sleep(index.delay if self.path.endswith("/") else 0)
            super().do_GET()

        def log_request(self, *_):
            index.requests.append(self.path)

        def log_message(self, *_):
            pass

    with serving(Handler) as url:
        index.url = f"{url}/simple/"
        yield index
