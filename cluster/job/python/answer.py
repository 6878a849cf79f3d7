"""Answers one of cswbuild's questions: a function's name and arguments come in as JSON, and its result goes out."""

import json
import sys

from .flag import Refusal


def main(module: object) -> None:
    function, arguments = json.load(sys.stdin)
    sys.path += sys.argv[1:]
    try:
        json.dump({"result": getattr(module, function)(**arguments)}, sys.stdout)
    except Refusal as refusal:
        message = refusal.message.encode("utf-8", "replace").decode()
        json.dump({"refusal": message, "hint": refusal.hint}, sys.stdout)
