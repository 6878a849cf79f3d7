"""Prints, as JSON, what a program can learn of how the package `shop` is imported. Python 3.8 and later."""

import importlib
import importlib.machinery
import importlib.metadata
import importlib.resources
import importlib.util
import inspect
import json
import multiprocessing
import os
import pickle
import pkgutil
import sys
import traceback


def describe(module):
    spec, loader = module.__spec__, module.__loader__
    file = getattr(module, "__file__", None)
    return {
        "file": file,
        "cached": [spec.cached, os.path.isfile(spec.cached or "")],
        "path": list(getattr(module, "__path__", [])),
        "loader": [type(loader).__module__, type(loader).__name__, sorted(vars(loader))],
        "stats": file and file.endswith(".py") and loader.path_stats(file)["size"],
        "real": file and os.path.samefile(os.path.realpath(file), file) and os.path.exists(file),
    }


def failure_of(name):
    try:
        importlib.import_module(name)
    except Exception:
        return traceback.format_exc()
    return ""


def imported_by_a_hook():
    """As beartype does it, with a finder of Python's own class and a loader that changes the source."""

    class Shouting(importlib.machinery.SourceFileLoader):
        def get_code(self, name):
            return self.source_to_code(self.get_data(self.path).replace(b"quiet", b"LOUD"), self.path)

    sys.path_hooks.insert(0, importlib.machinery.FileFinder.path_hook((Shouting, [".py", ".recipe"])))
    sys.path_importer_cache.clear()
    return [importlib.import_module(f"shop.{name}").VOICE for name in ("hooked", "cake")]


def probe():
    names = ["shop", "shop.till", "shop.back.room", "shop.caf\xe9", "market", "market.stall", "kiosk"]
    modules = {name: importlib.import_module(name) for name in names}
    shop, till = modules["shop"], modules["shop.till"]
    ring = till.ring
    return {
        "modules": {name: describe(module) for name, module in modules.items()},
        "code": [ring.__code__.co_filename, inspect.getsource(ring), inspect.getmodule(ring.__code__).__name__],
        "asserts": ring(),
        "reloaded": importlib.reload(till).ring is not ring,
        "failures": [failure_of(f"shop.{name}") for name in ("raises", "broken", "absent")],
        "found": [module.name for module in pkgutil.walk_packages(shop.__path__, "shop.")],
        "finder": type(pkgutil.get_importer(shop.__path__[0])).__name__,
        "data": [pkgutil.get_data("shop", "prices.txt").decode(), importlib.resources.read_text("shop", "prices.txt")],
        "version": importlib.metadata.version("shop"),
        "metadata": [importlib.metadata.distribution("shop").read_text(name) for name in ("WHEEL", "absent")],
        "pickled": [pickle.loads(pickle.dumps(each)) is each for each in (os.path.exists, os.path.realpath)],
        "hook": imported_by_a_hook(),
    }


if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(json.dumps({"child": pool.apply(probe), "parent": probe()}))
