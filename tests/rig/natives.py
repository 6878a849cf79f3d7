"""Small programs and libraries that only this machine has."""

from rig.commands import run


def library(path, code, *link):
    path.parent.mkdir(parents=True, exist_ok=True)
    run(
        "gcc",
        "-shared",
        "-fPIC",
        "-x",
        "c",
        "-",
        "-x",
        "none",
        f"-Wl,-soname,{path.name}",
        "-o",
        path,
        *link,
        input=code,
    )
    return path


def program(path, code, *link):
    path.parent.mkdir(parents=True, exist_ok=True)
    run("gcc", "-x", "c", "-", "-x", "none", "-o", path, *link, input=code)
    return path


def site_module(folder):
    """`decode`, `libcodec.so.1`, and the `libdeep.so.2` that both need. Returns what `module load` would set."""
    deep = library(folder / "lib/libdeep.so.2", "int deep(void) { return 42; }")
    library(folder / "lib/libcodec.so.1", "int deep(void); int codec(void) { return deep() + 1; }", deep)
    code = '#include <stdio.h>\nint deep(void); int main(void) { printf("%d\\n", deep()); }'
    program(folder / "bin/decode", code, deep)
    return {"PATH": f"{folder}/bin:/usr/bin:/bin", "LD_LIBRARY_PATH": f"{folder}/lib"}
