"""Which stored runs count for a model as it is now.

A fingerprint covers what is known without running the model. What its runs then open is recorded beside them, and when
any of that changes the same fingerprint gets a further version, with a folder of its own.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import count
from typing import Any, NoReturn

from swathe.campaign.dependencies.states import LIBRARY, R_PACKAGE, Dependency, Inspector, inputs_among
from swathe.campaign.store import Store
from swathe.errors import SwatheError
from swathe.files.digests import digest
from swathe.models.base import Model


class Version:
    def __init__(self, store: Store, model: Model, role: str = "", *, inherits: bool = True) -> None:
        """Unless it `inherits`, the runs that earlier releases made of this same model do not count."""
        self._inherits = inherits
        self.store, self.model, self._inspector = store, model, Inspector(model.folder)
        self._inspector.look_at(*model.sources().values(), *getattr(model, "files", ()), store.folder / "retries")
        self.files, self._variant = model.source_digests(), model.variant + role
        # Each thread or rank may have a random stream of its own.
        stated = (model.footprint.threads > 1 or getattr(model, "ranks", None)) and list(model.footprint)
        self.source = digest(model.identity(), self.files, *filter(None, [role, stated]))
        self._stored = store.versions()
        names = [name for name, about in self._stored.items() if about.get("source", name) == self.source]
        self._unchanged = sorted(filter(self._is_unchanged, names), key=lambda name: (name != self.source, name))
        candidates = (digest(self.source, n) if n else self.source for n in count())
        self.name = next(iter(self._unchanged), None) or next(name for name in candidates if name not in self._stored)
        self._inspector.look_at(store.folder / self.name / "uses", store.folder / self.name / "accepted")
        self._inspector.look_at(store.refusal_file(self.name))

    def is_current(self) -> bool:
        """Quickly, whether all that this judgement rested on is untouched."""
        return self._inspector.sees_no_change() and self.model.is_current()

    @cached_property
    def equals(self) -> list[str]:
        """This version, and those that are the same model under another name."""
        earlier = [
            name
            for name, about in sorted(self._stored.items())
            if self._inherits
            and self.name == self.source != about.get("source", name)
            and self.model.was_fingerprinted(about.get("source", name), about["files"])
            and self._is_unchanged(name)
        ]
        return list(dict.fromkeys([self.name, *self._unchanged, *earlier]))

    @cached_property
    def acceptances(self) -> list[dict[str, Any]]:
        return self.store.acceptances(self.equals)

    @cached_property
    def lineage(self) -> list[str]:
        """The versions whose runs count for this one, itself first."""
        if reason := self.store.refusal(self.name):
            self._raise_refusal(reason)
        names = [*self.equals, *(record["accepted"] for record in self.acceptances)]
        return [name for name in names if not self.store.refusal(name)]

    @cached_property
    def others(self) -> list[str]:
        """The versions of the model that have runs which do not count now, the last used first."""
        names = [n for n, about in self._stored.items() if n not in self.lineage and about["variant"] == self._variant]
        return [name for name in names if self.store.run_files(name) and not self.store.refusal(name)]

    def changes_since(self, older: str) -> list[str]:
        """How the model differs from an older version, in words."""
        then, now = self._stored[older]["files"], self.files
        shared = not all(name.startswith("swathe/") for name in then | now)  # Releases list swathe's own files unalike.
        files = sorted(name for name in (then | now if shared else now) if then.get(name) != now.get(name))
        return [*files, *self._inspector.changes(self.dependencies(older))] or ["its entry in the study"]

    def dependencies(self, name: str = "") -> list[Dependency]:
        stored = [Dependency(**entry) for entry in self.store.dependencies(name or self.name)]
        return [
            item._replace(signature=item.signature and (*item.signature,)) for item in stored
        ]  # JSON has no tuples.

    def described(self) -> dict[str, dict[str, str]]:
        """For provenance: the version of each library, and the digest of each other input."""
        described: dict[str, dict[str, str]] = {"libraries": {}, "inputs": {}}
        for dependency in sorted(inputs_among(self.dependencies()), key=lambda dependency: dependency.key):
            group = "libraries" if dependency.kind in (LIBRARY, R_PACKAGE) else "inputs"
            described[group][dependency.name] = dependency.state
        return described

    def note(self, *, if_new: bool = False) -> None:
        """Make the version's folder, and mark it as the last used."""
        if if_new and (self.store.folder / self.name / "model.json").exists():
            return
        about = {"model": self.model.label, "variant": self._variant, "source": self.source, "files": self.files}
        self.store.note_version(self.name, about)

    def note_dependencies(self, dependencies: Sequence[Dependency]) -> None:
        if dependencies:
            self.note(if_new=True)
            self.store.note_dependencies(self.name, [dependency._asdict() for dependency in dependencies])

    def refuse(self, reason: str) -> NoReturn:
        """Stop now, and whenever this version is used again."""
        self.note(if_new=True)
        self.store.refuse(self.name, reason)
        self._raise_refusal(reason)

    def _raise_refusal(self, reason: str) -> NoReturn:
        raise SwatheError(
            f"{reason}\nNone of this model's runs counts. Edit the model; or, if the cause lies outside its files, "
            f"mend that and delete {self.store.folder / self.name}."
        ) from None

    def _is_unchanged(self, name: str) -> bool:
        return not self._inspector.changes(self.dependencies(name))
