"""State machines in which a model proposes, the machine decides, and the compiler proves the rules.

`Machine.open` compiles one. `machine.start()` is one run on a virtual clock, `Host` keeps a run for
each key in one file, and `afsmc.temporal` keeps them on a Temporal cluster.
"""

from ._host import Host
from ._json import Record
from ._machine import Check, Machine
from ._models import Answer, Model, Question
from ._ops import Op, current_op
from ._run import Run
from .errors import Busy, CompileError, Error, Fault, InvalidInput, Stopped, StoreError, UnknownKey

__all__ = [
    "Answer",
    "Busy",
    "Check",
    "CompileError",
    "Error",
    "Fault",
    "Host",
    "InvalidInput",
    "Machine",
    "Model",
    "Op",
    "Question",
    "Record",
    "Run",
    "Stopped",
    "StoreError",
    "UnknownKey",
    "current_op",
]
