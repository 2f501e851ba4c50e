"""A compiled machine."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any, Literal, Self

from . import _models, _native
from ._json import bare_text
from ._run import Run


@dataclass(frozen=True)
class Check:
    """What `afsmc check` finds. It is true if `ok`."""

    ok: bool
    """There is no error: every property is proved, and no step can fault."""
    verdicts: dict[str, Literal["proved", "refuted", "unproved"]]
    """By property."""
    findings: list[dict[str, Any]]
    """Errors and warnings, as in `--format json`."""
    text: str
    """The same, drawn with their source lines."""

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return self.text


class Machine:
    """A machine that has passed the static checks. Make one with `open` or `compile`."""

    def __init__(self, definition: _native.Definition) -> None:
        self._definition = definition

    @classmethod
    def open(cls, path: str | PathLike[str], params: Mapping[str, Any] | None = None) -> Self:
        """Opens a source file or a table from `afsmc build`, or raises `CompileError`."""
        return cls(_native.Definition.open(path, _settings(params)))

    @classmethod
    def compile(cls, source: str, params: Mapping[str, Any] | None = None) -> Self:
        """The same for source text, which can name no other file."""
        return cls(_native.Definition.compile(source, _settings(params)))

    @property
    def name(self) -> str:
        return self._definition.name

    def check(self, *, max_states: int | None = None) -> Check:
        """Proves its properties for every input and every answer of a model."""
        ok, text, findings, verdicts = self._definition.check(max_states)
        return Check(ok, json.loads(verdicts), json.loads(findings), text)

    def table(self) -> str:
        """The stable text of `afsmc graph --format table`, for a snapshot test."""
        return self._definition.listing()

    def start(self, *, model: _models.AnyModel | None = None) -> Run:
        """Starts one run on a virtual clock. Without a model, probes wait for `run.answer`."""
        return self._run(model, None)

    def resume(self, snapshot: str, *, model: _models.AnyModel | None = None) -> Run:
        """Goes on from `run.suspend()`, also after an edit that fits."""
        return self._run(model, snapshot)

    def _run(self, model: _models.AnyModel | None, snapshot: str | None) -> Run:
        caller = _models.Caller()
        models = _models.load(self._definition, model, caller)
        session = _native.Session(self._definition, models, snapshot)
        return Run(session, caller)

    def __repr__(self) -> str:
        return f"<afsmc.Machine {self.name}>"


def _settings(params: Mapping[str, Any] | None) -> list[tuple[str, str]]:
    return [(name, bare_text(value)) for name, value in (params or {}).items()]
