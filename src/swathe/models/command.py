"""A model that is any executable. No shell is involved: each entry of the command stays one argument."""

import errno
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path, PurePath
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field, field_validator

from swathe.errors import SwatheError, suggest
from swathe.models.base import Model, Run, RunCrashedError, RunFailedError, Simulator, as_run
from swathe.models.local_code import with_imports
from swathe.processes import describe_exit, search_path
from swathe.schema import ExistingPath, OneOrMore

PLACEHOLDER = re.compile(r"\{\{(?P<escaped>[\w%?.-]+)\}\}|(?P<dollar>\$?)\{(?P<name>[\w%?.-]+)\}")
SYSTEM_FOLDERS = ("/usr", "/bin", "/dev", "/proc")
FULL_DISK_BYTES = 2**16


def _arguments(given: object) -> object:
    if not isinstance(given, list):
        raise SwatheError("expected a list of arguments, such as [./simulate, --seed, '{seed}']; there is no shell.")
    for argument in given:
        if isinstance(argument, Mapping):
            raise SwatheError(f"put '{{{next(iter(argument), '')}}}' in quotes; YAML reads bare braces as a mapping.")
    return [_written(argument) for argument in given]


def _written(value: object) -> str:
    return json.dumps(value) if isinstance(value, bool | list | dict) else str(value)


class CommandModel(Model):
    command: Annotated[list[str], BeforeValidator(_arguments), Field(min_length=1)]
    templates: dict[str, ExistingPath] = {}
    output: str | None = None
    trace: str | None = None
    files: OneOrMore[ExistingPath] = []

    @field_validator("templates", "output", "trace")
    @classmethod
    def _stay_in_working_folder(cls, given: Any) -> Any:
        for name in [given] if isinstance(given, str) else given or ():
            if PurePath(name).is_absolute() or ".." in PurePath(name).parts:
                raise SwatheError(f"'{name}' must lie inside the run's own working folder; use a plain file name.")
        return given

    @property
    def label(self) -> str:
        return " ".join(self.command)

    def settings(self) -> object:
        arguments = [PurePath(text).name if text in self._named_files else text for text in self.command]
        return arguments, {name: path.name for name, path in self.templates.items()}, self.output, self.trace

    def sources(self) -> dict[str, Path]:
        return with_imports([*self._named_files.values(), *self.templates.values(), *self.files], self.folder)

    @cached_property
    def _named_files(self) -> dict[str, Path]:
        """The arguments that are the user's own files. Interpreters and other installed programs are not."""
        private = {os.path.normpath(name) for name in [*self.templates, self.output or "", self.trace or ""]}
        paths = {text: self.folder / text for text in self.command if os.path.normpath(text) not in private}
        found = {text: path for text, path in paths.items() if os.path.isfile(path)}
        program = self.command[0]
        if program not in found and (on_path := shutil.which(program, path=search_path())):
            found[program] = Path(on_path)
        # The rest may differ between login and compute nodes, as software modules do.
        installed = [*SYSTEM_FOLDERS, sys.prefix, sys.base_prefix]
        return {
            text: path
            for text, path in found.items()
            if (path == paths.get(text) and not os.path.isabs(text))
            or (path.stat().st_uid == os.getuid() and not any(map(path.is_relative_to, installed)))
        }

    def check(self, values: Mapping[str, Sequence[Any]], keys: Mapping[str, str], helpers: Collection[str]) -> None:
        program = self.command[0]
        if program in self._named_files and not os.access(self._named_files[program], os.X_OK):
            raise SwatheError(
                f"model.command: '{program}' is not executable; chmod +x it, or name its interpreter first."
            )
        if "/" in program and not (self.folder / program).is_file():
            raise SwatheError(f"model.command: '{program}' does not exist (paths are relative to the study file).")
        known, used = [*values, "seed"], set()
        for text in [*self.command, self.output or "", *self._template_texts().values()]:
            for match in PLACEHOLDER.finditer(text):
                used.add(name := match["name"])
                if name and name not in known and not match["dollar"] and name[0].isalpha():
                    raise SwatheError(
                        f"model: {{{name}}} is no parameter. {suggest(name, known)} Write {{{{{name}}}}} to "
                        "keep braces."
                    )
        for name in values:
            if name not in (*used, *helpers) and not keys[name].startswith("fixed"):
                raise SwatheError(
                    f"{keys[name]}: the model never receives it; put {{{name}}} in the command or a template."
                )

    def _template_texts(self) -> dict[str, str]:
        # Whatever is not a placeholder must reach the model byte for byte.
        return {name: path.read_bytes().decode(errors="surrogateescape") for name, path in self.templates.items()}

    def load(self) -> Simulator:
        templates = self._template_texts()
        if self.command[0] not in self._named_files and not shutil.which(self.command[0], path=search_path()):
            raise SwatheError(f"the program '{self.command[0]}' is not on PATH.")

        def simulate(params: dict[str, Any], seed: int) -> Run:
            values = params | {"seed": seed}
            with tempfile.TemporaryDirectory(prefix="swathe-run-", ignore_cleanup_errors=True) as name:
                folder = Path(name)
                self._furnish(folder, {name: _fill(text, values) for name, text in templates.items()})
                arguments = [str(self._named_files.get(text) or _fill(text, values)) for text in self.command]
                try:
                    printed = _execute(arguments, folder)
                    run = _read_outputs(self._output_text(folder, values) if self.output else printed)
                    return run._replace(trace=_read_trace(folder / self.trace)) if self.trace else run
                except RunFailedError:
                    if shutil.disk_usage(folder).free < FULL_DISK_BYTES:
                        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), name) from None
                    raise

        return simulate

    def _furnish(self, folder: Path, filled: Mapping[str, str]) -> None:
        for name, text in filled.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(text.encode(errors="surrogateescape"))
        for path in self.files:
            relative = os.path.relpath(path, self.folder)
            link = folder / (path.name if relative.startswith("..") else relative)
            if not link.exists() and relative != self.output:
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(path)

    def _output_text(self, folder: Path, values: Mapping[str, Any]) -> str:
        name = _fill(self.output or "", values)
        if not (folder / name).is_file():
            raise RunFailedError(f"the program wrote no '{name}'")
        return (folder / name).read_text(encoding="utf-8-sig", errors="replace")


def _fill(text: str, values: Mapping[str, Any]) -> str:
    def value(match: re.Match[str]) -> str:
        if match["escaped"]:
            return f"{{{match['escaped']}}}"
        return match["dollar"] + _written(values[match["name"]]) if match["name"] in values else match[0]

    return PLACEHOLDER.sub(value, text)


def _execute(arguments: list[str], folder: Path) -> str:
    """Run the program and return what it printed. Its standard error is passed on."""
    # Files, because a pipe would stay open for as long as any process that the program left behind.
    with tempfile.TemporaryFile() as printed, tempfile.TemporaryFile() as complained:
        status = subprocess.call(
            arguments,
            cwd=folder,
            env=os.environ | {"PATH": search_path()},
            stdin=subprocess.DEVNULL,
            stdout=printed,
            stderr=complained,
        )
        printed.seek(0)
        complained.seek(0)
        output, errors = (file.read().decode("utf-8-sig", errors="replace") for file in (printed, complained))
    sys.stderr.write(errors)
    last_words = (errors.strip() or output.strip())[-1000:]
    # A wrapper script reports its child's signal as 128 more than the number.
    killer = -status if status < 0 else status - 128
    if killer in signal.valid_signals() and (status < 0 or killer in (signal.SIGKILL, signal.SIGTERM, signal.SIGSEGV)):
        raise RunCrashedError(f"{describe_exit(-killer)}: {last_words}".rstrip(": "), killer)
    if status:
        raise RunFailedError(f"{describe_exit(status)}: {last_words}".rstrip(": "))
    return output


def _read_outputs(text: str) -> Run:
    """The last JSON object that starts a line, or else a CSV table."""
    starts = [match.end() - 1 for match in re.finditer(r"^\{|\A\s*\{", text, re.MULTILINE)]
    try:
        if starts:
            return as_run(json.JSONDecoder().raw_decode(text, starts[-1])[0])
        return _read_csv_outputs(text)
    except (json.JSONDecodeError, SwatheError) as error:
        raise RunFailedError(f"no outputs in JSON or CSV ({str(error).rstrip('.')}); got {text[-300:]!r}") from None


def _read_trace(path: Path) -> Any:
    """An array, or the cells of a table."""
    from swathe.tables import read_sheet

    try:
        return np.load(path) if path.suffix == ".npy" else read_sheet(path, ("step", "node", "state")).cells
    except (OSError, ValueError, EOFError) as error:
        raise RunFailedError(f"the trace '{path.name}' cannot be read: {error}") from None


def _read_csv_outputs(text: str) -> Run:
    """Each column of numbers is a series, and its last value is an output."""
    from swathe.tables import parse_sheet

    sheet, run = parse_sheet(text), Run({}, {})
    for name in sheet.names:
        values, unreadable = sheet.lenient_numbers(name)
        if not unreadable.all():
            run.series[name] = sheet.numbers(name)
            if sheet.texts(name).iloc[-1]:
                run.outputs[name] = float(values[-1])
    if len(sheet) > 1 and len(sheet.names) == 2 and list(run.series) == sheet.names[1:]:
        raise SwatheError("it looks like a row for each output; write a column for each")
    return run
