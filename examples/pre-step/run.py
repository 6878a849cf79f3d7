"""Stands in for a Model Zoo run.py: it loads its debug args, and ends where a real job would compile."""

import argparse

from cerebras.appliance.utils.debug_args import get_debug_args

parser = argparse.ArgumentParser()
parser.add_argument("target_device", choices=["CSX", "CPU", "GPU"])
parser.add_argument("--model_dir")
parser.add_argument("--debug_args_path")
print(f"run.py holds these debug args:\n{get_debug_args(parser.parse_args().debug_args_path)}")
