"""What runs in the job's own Python, where the real argparse, PyYAML and protobuf are. Python 3.8 and later.

cswbuild installs no package, so these modules travel as text: in the hook, in a `sitecustomize.py`, or after `-c`.
"""
