"""Prints, as JSON, what cswbuild needs to know of the Python that runs it."""

import importlib.util
import json
import os
import site
import sys


def glibc_version() -> "list[int]":
    try:
        version = os.confstr("CS_GNU_LIBC_VERSION") or ""
    except (ValueError, OSError):
        return []
    return [int(number) for number in version.partition(" ")[2].split(".")[:2] if number.isdigit()]


def main() -> None:
    stdlib = os.path.dirname(os.__file__)
    extension_folders = [folder for folder in sys.path if folder.endswith("lib-dynload")]
    facts = {
        "implementation": sys.implementation.name,
        "version": sys.version_info[:3],
        "free_threaded": "t" in sys.abiflags,
        "machine": os.uname().machine,
        "glibc": glibc_version(),
        "prefix": sys.base_prefix,
        "stdlib": stdlib,
        "extension_folder": extension_folders[0] if extension_folders else os.path.join(stdlib, "lib-dynload"),
        "site_folders": site.getsitepackages([sys.base_prefix, sys.base_exec_prefix]),
        "magic": int.from_bytes(importlib.util.MAGIC_NUMBER, "little"),
        "cache_tag": sys.implementation.cache_tag,
    }
    print(json.dumps(facts))


main()
