"""A stand-in for a Cerebras cluster, a job for it, and a worker that runs what the job asked for.

The scripts here run in a client's Python, which may be 3.8, and import nothing of the rig.
"""

from pathlib import Path

from rig.cluster.execution import Execution
from rig.cluster.stand_in import StandInCluster
from rig.cluster.worker import first_batch, live_batch, streamed_batch

JOB = Path(__file__).with_name("job.py")

__all__ = ["JOB", "Execution", "StandInCluster", "first_batch", "live_batch", "streamed_batch"]
