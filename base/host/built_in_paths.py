"""Prints, as JSON, where this Python and its OpenSSL were built to look for data. No variable changes these."""

import json
import sysconfig


def openssl_paths() -> "tuple[str, str]":
    try:
        import _ssl  # `ssl` itself takes several times as long to import.
    except ImportError:
        return "", ""
    _, file, _, folder = _ssl.get_default_verify_paths()
    return file or "", folder or ""


def main() -> None:
    ca_file, ca_folder = openssl_paths()
    zones = sysconfig.get_config_var("TZPATH") or ""
    print(json.dumps({"ca_file": ca_file, "ca_folder": ca_folder, "zone_folders": zones.split(":")}))


main()
