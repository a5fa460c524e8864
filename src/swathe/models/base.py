"""What every model offers."""

import os
from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

from pydantic import PrivateAttr

from swathe.files.digests import file_digest, imported_packages
from swathe.models.outputs import Run
from swathe.schema import Count, ExistingPath, OneOrMore, Section, folder_of
from swathe.space.nesting import Nesting

Simulator = Callable[[dict[str, Any], int], Run]


class Footprint(NamedTuple):
    """What one run takes."""

    ranks: int = 1
    threads: int = 1  # In each rank.

    @property
    def cores(self) -> int:
        return self.ranks * self.threads

    def runs_in_job(self, cores: int, requested: int | None) -> int:
        """At once, on a cluster. An MPI program has its job to itself, since its launcher takes the whole job."""
        return 1 if self.ranks > 1 else requested or max(1, cores // self.threads)


class Model(Section):
    """A model as the study file names it. Holding one imports none of the model's code."""

    # Whose opened files count as the model's: those of the worker and the programs that it starts, or only the latter.
    watched: ClassVar[tuple[str, ...]] = ()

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

    def warm_up(self) -> None:
        """Do what would otherwise count towards the first run's time."""

    @abstractmethod
    def sources(self) -> dict[str, Path]:
        """The files that decide its results, by names that survive moving the project."""

    @property
    def variant(self) -> str:
        """How it is split and what faults it has. Runs of another variant can never be accepted."""
        return ""

    @property
    def footprint(self) -> Footprint:
        return Footprint()

    def identity(self) -> object:
        """Whatever else decides its results."""
        return self.label

    def source_digests(self) -> dict[str, str]:
        return {name: file_digest(path) for name, path in sorted(self.sources().items())}

    def is_current(self) -> bool:
        """Whether what it holds in memory is as it was when the study was read."""
        return True

    def was_fingerprinted(self, fingerprint: str, files: Mapping[str, str]) -> bool:
        """Whether an earlier release gave this same model that fingerprint, from files with those digests."""
        return False

    def foreseen_files(self) -> list[tuple[Path, bool]]:
        """Files beyond its sources that every run is sure to use, each with whether it is a program."""
        return []

    def wants_user_mpi(self) -> bool:
        """Whether `mpiexec` means the user's. A script on this Python's mpi4py needs the one that comes with swathe."""
        scripts = (path for path in self.sources().values() if path.suffix == ".py")
        return "MPI4PY_LIBMPI" in os.environ or not any("mpi4py" in imported_packages(path) for path in scripts)

    def check_replicates(self) -> None:
        """Refuse if two runs at one setting could not differ."""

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


class UserModel(Model):
    """A model that does not ship with swathe."""

    watched: ClassVar[tuple[str, ...]] = ("worker", "programs")

    files: OneOrMore[ExistingPath] = []
    unused: OneOrMore[str] = []  # Values of the study that the model is known to have no use for.
    threads: Count = 1

    _nesting: Nesting = PrivateAttr(Nesting())

    def nested_as(self, nesting: Nesting) -> Self:
        """This model, given the study's groups, vectors and shares as dicts and lists."""
        model = self.model_copy()
        model._nesting = nesting
        return model

    @property
    def footprint(self) -> Footprint:
        return Footprint(threads=self.threads)

    @staticmethod
    def never_read(name: str, meant: Sequence[str] = ()) -> str:
        guess = f" Did you mean '{meant[0]}'?" if meant else ""
        return f"the model never reads '{name}'.{guess} If that is intended, add unused: [{name}] under 'model'."
