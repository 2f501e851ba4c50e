"""Runs a machine on a Temporal cluster. It needs `pip install "afsmc[temporal]"`.

A key is a workflow, an input is an update, a timer is a durable timer, and ops and probes are
activities. A `Worker` does the work, and `Runs` reaches the runs from anywhere.
"""

from ._runs import Runs
from ._worker import Worker

__all__ = ["Runs", "Worker"]
