"""From the files that a model opens to its dependencies, which are recorded before the runs that used them."""

import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from swathe.campaign.dependencies import states
from swathe.campaign.dependencies.libraries import r_package_of
from swathe.campaign.dependencies.states import FILE, FOLDER, WRITTEN, Dependency, Inspector, inputs_among
from swathe.campaign.dependencies.surroundings import PYTHON, is_node_local
from swathe.campaign.versions import Version
from swathe.campaign.workers.messages import LIST, READ, RUN, UPDATE, WRITE, Opening, signature_of
from swathe.errors import SwatheError
from swathe.files.digests import PACKAGE_ROOT

# The operating system's own files, caches, Python's standard library and what Python reads as it starts.
BACKGROUND = re.compile(
    r"^/etc/|^/var/(cache|run|lib/sss)/|^(/usr)?/lib(32|64)?/([^/]+-linux-gnu/)?([^/]+\.so[^/]*$|gconv/|locale/|ssl/)"
    r"|/share/(locale|zoneinfo|fonts|fontconfig|terminfo)/|/(\.cache|__pycache__|\.git|[^/]+\.(dist|egg)-info)(/|$)"
    r"|/lib(64)?/python3[.\d]*(\.zip$|/(?!(site|dist)-packages/))|/libpython3[^/]*$|/pyvenv\.cfg$|\._?pth$"
    r"|/(_virtualenv\.py|_distutils_hack/.*|__editable__[^/]*|pybuilddir\.txt)$"
)
UTILITIES = re.compile(
    r"(/usr)?/bin/(sh|bash|dash|env|cat|cp|mv|rm|ln|ls|mkdir|mktemp|chmod|touch|dirname|basename|readlink|realpath|pwd"
    r"|echo|printf|test|expr|sleep|timeout|date|uname|hostname|id|which|head|tail|tee|tr|cut|sort|uniq|wc|seq|sed|grep"
    r"|find|xargs|nice|nohup|setsid|stdbuf|tar|gzip|true|false)"
)
CODE = (".py", ".pyc", ".so")


class Tracker:
    """`known` files already count by their content, as sources or as a run's values."""

    def __init__(self, version: Version, known: Collection[Path]) -> None:
        self._version, self._folder = version, version.model.folder
        self._known, self._results = {path.resolve() for path in known}, version.store.folder.parent.resolve()
        self._recorded = {dependency.key: dependency for dependency in version.dependencies()}
        self._opened: dict[str, dict[str, Opening]] = {purpose: {} for purpose in (READ, UPDATE, WRITE, RUN, LIST)}
        self._unsorted: list[Opening] = []
        self._inspector: Inspector | None = None
        self._entered: tuple[Sequence[Opening], int] = [], 0
        foreseen = version.model.foreseen_files()
        self._add(Opening(str(path), RUN if program else READ, signature_of(path)) for path, program in foreseen)

    def _add(self, openings: Iterable[Opening]) -> None:
        for opening in openings:
            seen = self._opened[opening.purpose]
            if opening.path not in seen and (opening.purpose == RUN or not BACKGROUND.search(opening.path)):
                seen[opening.path] = opening
                self._unsorted.append(opening)

    def record(self, openings: Sequence[Opening]) -> None:
        """Refuses if an input has changed, since the runs in hand may then have used either content.

        `openings` is the pool's growing list.
        """
        self._add(openings[self._entered[1] if openings is self._entered[0] else 0 :])
        self._entered = openings, len(openings)
        self._find_updated()
        if not self._unsorted and self._inspector and self._inspector.sees_no_change():
            return
        inspector, new = Inspector(self._folder), dict[tuple[str, str, str], Dependency]()
        for dependency, opening in self._dependencies(inspector):
            before = new.get(dependency.key) or self._recorded.get(dependency.key)
            if before is None or (dependency.state == WRITTEN and before.state != WRITTEN):
                new[dependency.key] = now = inspector.current(dependency)
                if opening and dependency.kind == FILE and now.state != WRITTEN and now.signature != opening.signature:
                    new[dependency.key] = now._replace(state="changed", signature=None)
        everything = [*(self._version.dependencies() if new else self._recorded.values()), *new.values()]
        if changes := inspector.changes(everything):
            raise SwatheError(
                f"the model uses {', '.join(changes[:10])}, which changed while runs were being made. The runs saved "
                "before that are kept; start again."
            )
        if new:
            self._version.note_dependencies([dependency for dependency in new.values() if dependency.state])
        self._recorded = {item.key: inspector.current(item) for item in inputs_among(everything)}
        self._recorded |= {item.key: item for item in everything if item.state == WRITTEN}
        self._unsorted, self._inspector = [], inspector

    def _find_updated(self) -> None:
        """A database is opened for writing also to be read. It is a product once it changes."""
        for path, opening in self._opened[UPDATE].items():
            if opening.signature is None or signature_of(path) != opening.signature:
                self._add([opening._replace(purpose=WRITE)])

    def _dependencies(self, inspector: Inspector) -> Iterator[tuple[Dependency, Opening | None]]:
        if not self._inspector:
            yield from ((dependency, None) for dependency in self._setup(inspector))
        for opening in self._unsorted:
            path = Path(opening.path)
            if opening.purpose == LIST or is_node_local(path, self._folder):
                continue
            if (real := Path(os.path.realpath(path))) in self._known or real.is_relative_to(self._results):
                continue
            if dependency := self._classify(path, opening, inspector):
                yield dependency, opening
                if dependency.kind == FILE and self._is_listed_data(path):
                    pattern = path.with_name(f"*{path.suffix}")
                    yield self._at(FOLDER, pattern)._replace(state=dependency.state), None

    def _setup(self, inspector: Inspector) -> Iterator[Dependency]:
        if not self._version.model.watched:
            return
        if "worker" in self._version.model.watched and inspector.surroundings.python == PYTHON:
            yield Dependency(states.LIBRARY, "Python")
        if inspector.surroundings.modules:
            yield Dependency(states.MODULES, "the software modules")
        if f"{os.sep}.snakemake{os.sep}conda{os.sep}" in sys.prefix:
            yield self._at(FILE, Path("envs/swathe.yaml").absolute())

    def _classify(self, path: Path, opening: Opening, inspector: Inspector) -> Dependency | None:
        if opening.purpose == WRITE or opening.path in self._opened[WRITE]:
            product, read = self._at(FILE, path)._replace(state=WRITTEN), opening.path in self._opened[READ]
            return product if product.key in self._recorded or (read and path.exists()) else None
        if opening.signature is None:  # A file that the model looks for would change its runs by appearing.
            is_input = opening.purpose == READ and path.is_relative_to(self._folder) and path.suffix not in CODE
            return self._at(FILE, path) if is_input and ".so." not in path.name else None
        if not path.is_file():
            return None
        if opening.purpose == RUN:
            if UTILITIES.fullmatch(opening.path):
                return None
            usual = inspector.surroundings.program(path.name)
            if usual and os.path.samefile(usual, path):
                return Dependency(states.PROGRAM, path.name)
            return (
                self._at(FILE, path)
                if path.is_relative_to(self._folder)
                else Dependency(states.PROGRAM, path.name, str(path))
            )
        if opening.path in self._opened[RUN]:  # A script, which its interpreter reads.
            return None
        if path.is_relative_to(PACKAGE_ROOT / "swathe"):
            return Dependency(states.LIBRARY, "swathe")
        if owner := inspector.libraries.owner(path):
            name, folder = owner
            usual = inspector.libraries.folder_of(name, inspector.surroundings.libraries)
            return Dependency(states.LIBRARY, name, "" if usual and os.path.samefile(usual, folder) else folder)
        if package := r_package_of(path):
            return Dependency(states.R_PACKAGE, package.name, str(package))
        return self._at(FILE, path)

    def _is_listed_data(self, path: Path) -> bool:
        """Whether the model lists this file's folder, so that another file like it would be read too."""
        folder = path.parent
        listed = str(folder) in self._opened[LIST] and folder != self._folder and path.suffix not in CODE
        # Python lists every folder that it imports from.
        return (
            listed
            and not any(Path(name).parent == folder for name in self._opened[WRITE])
            and not any(folder.glob("*.py"))
        )

    def _at(self, kind: str, path: Path) -> Dependency:
        relative = os.path.relpath(path, self._folder)
        inside = path.is_relative_to(self._folder)
        return Dependency(kind, relative) if inside else Dependency(kind, str(path), beside=relative)
