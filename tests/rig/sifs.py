"""A SIF that stands for a site's own."""

from rig.commands import RIG_CACHE, run


def make_site_sif(apptainer, folder):
    """Debian with Python, in a SIF that Apptainer put together. What is in `more` there goes in too."""
    with (RIG_CACHE / "debian.tar").open("rb") as tar:
        uncompressed = ["-noI", "-noD", "-noF", "-no-xattrs", "-mem", "128M"]
        run("mksquashfs", "-", folder / "root", "-tar", "-root-mode", "755", *uncompressed, stdin=tar)
    (folder / "more/.singularity.d/env").mkdir(parents=True, exist_ok=True)
    (folder / "more/.singularity.d/env/90-environment.sh").write_text('export PATH="/site/bin:/usr/bin:/bin"\n')
    (folder / "more/site").mkdir()
    with (folder / "more/site/libhuge.so").open("wb") as huge:  # Only its start is read.
        huge.truncate(40_000_000)
    run("mksquashfs", folder / "more", folder / "root", "-no-recovery", "-mem", "128M")
    run(apptainer, "sif", "new", folder / "site.sif")
    primary = ["--datatype=4", "--partfs=1", "--parttype=2", "--partarch=2", "--groupid=1"]
    run(apptainer, "sif", "add", *primary, folder / "site.sif", folder / "root")
    return folder / "site.sif"
