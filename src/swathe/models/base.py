"""What every model offers, and what one run of it gives."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import PrivateAttr

from swathe.schema import Section, folder_of
from swathe.sources import digest, file_digest


class Run(NamedTuple):
    outputs: dict[str, float]
    series: dict[str, NDArray[Any]]
    trace: Any = None  # Node states; `np.asarray` gives them in the shape (steps + 1, nodes).


Simulator = Callable[[dict[str, Any], int], Run]


class RunFailedError(RuntimeError):
    """A run failed in a way that the message tells in full."""


class RunCrashedError(RunFailedError):
    """A model's own process died of a signal."""

    def __init__(self, message: str, signal: int) -> None:
        super().__init__(message)
        self.signal = signal


class Model(Section):
    """A model as the study file names it. Holding one imports none of the model's code."""

    _folder: Path = PrivateAttr()

    def model_post_init(self, context: Any) -> None:
        self._folder = folder_of(context)

    @property
    def folder(self) -> Path:
        """The study file's folder."""
        return self._folder

    @property
    @abstractmethod
    def label(self) -> str:
        """A short name, for people."""

    @abstractmethod
    def load(self) -> Simulator:
        """Import whatever it takes to run."""

    def warm_up(self, simulate: Simulator) -> None:
        """Do what would otherwise count towards the first run's time."""

    @abstractmethod
    def sources(self) -> dict[str, Path]:
        """The files that decide its results, by names that survive moving the project."""

    @property
    def variant(self) -> str:
        """How it is split and what faults it has. Runs of another variant can never be accepted."""
        return ""

    def settings(self) -> object:
        """Whatever else decides its results."""
        return self.label

    def fingerprint(self) -> str:
        return digest(self.settings(), {name: file_digest(path) for name, path in self.sources().items()})

    def defaults(self) -> dict[str, Any]:
        return {}

    def check(self, values: Mapping[str, Sequence[Any]], keys: Mapping[str, str], helpers: Collection[str]) -> None:
        """Refuse parameters that the model cannot take, given each one's extreme values and its key in the study."""

    def takes(self, name: str) -> bool:
        """Whether to pass on a helper: a value that is there to feed a derived one."""
        return True

    def known_outputs(self) -> Collection[str] | None:
        """None where only running the model can tell."""
        return None

    def known_series(self) -> Collection[str] | None:
        return None


def as_run(result: object) -> Run:
    """Numbers are outputs and flat sequences of numbers are series. Anything else is left out."""
    if not isinstance(result, dict | Mapping):
        raise RunFailedError(f"the model returned {type(result).__name__}, not a dict of outputs")
    run = Run({}, {}, result.get("trace"))
    for name, value in result.items():
        if isinstance(value, float | int | Real | np.bool_):
            run.outputs[str(name)] = float(value)
        elif len(getattr(value, "shape", ())) < 2 and (array := _numeric_array(value)) is not None:
            if array.ndim == 0:
                run.outputs[str(name)] = float(array)
            elif array.ndim == 1:
                run.series[str(name)] = array
    return run


def _numeric_array(value: object) -> NDArray[Any] | None:
    try:
        array = np.asarray(value)
    except ValueError:  # Ragged lists.
        return None
    return array if array.dtype.kind in "biuf" else None
