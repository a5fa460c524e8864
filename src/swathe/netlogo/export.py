"""A study's designs as BehaviorSpace experiments."""

import logging
import os
import shlex
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from swathe.campaign.designs import Designs
from swathe.campaign.workspace import Workspace
from swathe.errors import SwatheError, suggest
from swathe.files.atomic import replacing
from swathe.netlogo.experiments import Setting, experiment_xml
from swathe.netlogo.language import constant
from swathe.netlogo.protocol import MODEL_ENTRY, PROTOCOL_FILE, TABLES, Protocol, read_protocol
from swathe.netlogo.results import Results
from swathe.netlogo.seeding import seeding_warnings
from swathe.schema import at
from swathe.space.keys import run_seeds
from swathe.study.documents import read_yaml
from swathe.study.loading import load_study, study_from
from swathe.study.study import Study

log = logging.getLogger(__name__)

MOST_SETTINGS = 500  # In a file for NetLogo 7, whose reader goes deeper into the stack with each sub-experiment.


class Exported(NamedTuple):
    path: Path
    runs: int
    table: Path  # Where NetLogo's table is to go.
    command: str


def export_experiment(
    study: str | os.PathLike[str],
    output: str | os.PathLike[str] = "experiment.xml",
    *,
    design: str | Sequence[str] = (),
    missing: bool = False,
    netlogo: int | None = None,
    results: str | os.PathLike[str] = "results",
) -> list[Exported]:
    r"""Write a study's runs, each with its values and seed, as an experiment for NetLogo's BehaviorSpace.

    Parameters
    ----------
    study : path
        A study file with a ``netlogo.yaml`` beside it.
    output : path, default "experiment.xml"
        For NetLogo 7, more than 500 settings go into several files, whose names are numbered.
    design : str or list of str, optional
        By default, every design whose rows are known.
    missing : bool, default False
        Leave out the runs that the folder ``tables`` holds.
    netlogo : {6, 7}, optional
        The version that is to run it. By default, that of the model's file.
    results : path, default "results"
        Only a posterior design needs it.

    Returns
    -------
    list
        For each file, its `path`, its number of `runs`, the `table` to write, and the shell `command` that does so.

    Examples
    --------
    >>> import swathe
    >>> from pathlib import Path
    >>> slider = '<slider variable="density" min="0" max="99" step="1" default="57"/>'
    >>> _ = Path("Fire.nlogox").write_text(f"<model><widgets>{slider}</widgets></model>")
    >>> _ = Path("netlogo.yaml").write_text("{model: Fire.nlogox, steps: 200, reporters: {burned: burned-trees}}")
    >>> _ = Path("fire.yaml").write_text("parameters: {density: [50, 60, 70]}\ndesigns: {main: {kind: factorial}}")
    >>> swathe.export_experiment("fire.yaml", "fire.xml")[0].runs
    3
    """
    path, output = Path(study), Path(output)
    if netlogo not in (None, 6, 7):
        raise SwatheError(f"netlogo: expected 6 or 7, not {netlogo!r}.")
    if output.suffix.lower() != ".xml" or output.resolve().is_relative_to((path.parent / TABLES).resolve()):
        raise SwatheError(f"{output}: an experiment's name ends in .xml, and its place is outside the folder {TABLES}.")
    loaded, protocol = _load(path), read_protocol(path.parent)
    version = netlogo or protocol.netlogo.version
    if version < protocol.netlogo.version:
        raise SwatheError(f"NetLogo {version} cannot open {protocol.model.name}.")
    with at(path):
        _check(loaded, protocol)
        designs = Designs(Workspace(loaded, Path(results)))
        settings = _settings(loaded, protocol, designs, _chosen(loaded, designs, design))
    for warning in seeding_warnings(protocol.netlogo, protocol.setup, protocol.seed_inputs):
        log.warning("%s", warning)
    if missing:
        settings = _not_yet_run(settings, Results(protocol, path.parent))
    if protocol.seed_inputs:  # BehaviorSpace would cross the seeds of one variable with those of the other.
        settings = [Setting(values, [seed]) for values, seeds in settings for seed in seeds]
    size = MOST_SETTINGS if version > 6 else max(1, len(settings))
    parts = [settings[start : start + size] for start in range(0, len(settings), size)]
    exported: list[Exported] = []
    for number, part in enumerate(parts, 1):
        file = output.with_stem(f"{output.stem}-{number}") if len(parts) > 1 else output
        with replacing(file) as draft:
            draft.write_bytes(experiment_xml(protocol, part, version))
        table = next(_free_tables(path.parent / TABLES, file.stem))
        exported.append(Exported(file, sum(len(seeds) for _, seeds in part), table, _command(protocol, file, table)))
    return exported


def _load(path: Path) -> Study:
    with at(path):
        document = read_yaml(path)
    if "model" in document:
        return load_study(path)
    return study_from(document | {"model": {"python": MODEL_ENTRY["python"]}}, str(path), path.parent)


def _check(study: Study, protocol: Protocol) -> None:
    groups = {"parameters": study.space.names, "fixed": study.inputs.fixed, "derived": study.space.derived}
    given: set[str] = set()
    for key, name in ((key, name) for key, names in groups.items() for name in names):
        if name in study.helpers and not protocol.netlogo.find(name):
            continue
        with at(f"{key}.{name}"):
            if (spelt := protocol.netlogo.require(name).name) in protocol.seeded:
                raise SwatheError(f"{PROTOCOL_FILE} gives it each run's seed; keep it in one place.")
            if spelt in given:
                raise SwatheError("it is given twice, since NetLogo ignores the case of names.")
            given.add(spelt)
    if clash := next((name for name in protocol.reporters if name in study.space.inputs), None):
        raise SwatheError(f"'{clash}' also names a reporter in {PROTOCOL_FILE}; rename that.")
    options = study.options
    for name in [
        *options.outputs,
        *options.series.needed,
        *(options.sensitivity.outputs if options.sensitivity else ()),
    ]:
        if name.partition("[")[0] not in (known := [*protocol.reporters, *options.series.reduce]) and not any(
            name == f"{reduced}_censored" for reduced in options.series.reduce
        ):
            raise SwatheError(f"{PROTOCOL_FILE} has no reporter named '{name}'. {suggest(name, known)}")
    if options.series.needed and not protocol.every_step:
        raise SwatheError(f"series: these need every_step: true in {PROTOCOL_FILE}.")


def _chosen(study: Study, designs: Designs, asked: str | Sequence[str]) -> list[str]:
    names = [asked] if isinstance(asked, str) else list(asked)
    for name in names:
        if name not in study.options.designs:
            raise SwatheError(f"there is no design '{name}'. {suggest(name, study.options.designs)}")
    if adaptive := [name for name in names or study.adaptive if name in study.adaptive]:
        raise SwatheError(f"designs.{adaptive[0]}: it chooses its runs in rounds, so they cannot be exported.")
    if imported := [name for name in names if name not in study.simulated]:
        raise SwatheError(f"designs.{imported[0]}: its runs are made already.")
    if study.round_sizes and not names:
        raise SwatheError("calibration.runs: rounds cannot be exported; drop this key to use the designs' runs alone.")
    if not (names := names or [name for name in study.simulated if designs.can_generate(name)]):
        raise SwatheError("designs: there is none to export; add one, such as main: {kind: sobol, size: 100}.")
    return names


def _settings(study: Study, protocol: Protocol, designs: Designs, names: list[str]) -> list[Setting]:
    """A run that two designs share comes once."""
    settings: dict[str, Setting] = {}
    for name in names:
        columns = designs.columns(name)
        seeds = run_seeds(study.seed_keys(columns)[:, None], np.arange(study.replicates(name))).tolist()
        given = {name: column.tolist() for name, column in study.columns_for_model(columns).items()}
        for row, row_seeds in enumerate(seeds):
            values = protocol.values(study.fixed_for_model | {name: column[row] for name, column in given.items()})
            known = settings.setdefault(constant(tuple(values.values())), Setting(values, [])).seeds
            known[:] = dict.fromkeys([*known, *row_seeds])
    return list(settings.values())


def _not_yet_run(settings: list[Setting], results: Results) -> list[Setting]:
    for reason in results.passed_over:
        log.warning("%s", reason)
    left = (
        Setting(values, [seed for seed in seeds if not (record := results.find(values, seed)) or record.error])
        for values, seeds in settings
    )
    return [setting for setting in left if setting.seeds]


def _free_tables(folder: Path, stem: str) -> Iterator[Path]:
    """NetLogo overwrites a table without asking."""
    folder.mkdir(exist_ok=True)
    names = (f"{stem}.csv" if number == 1 else f"{stem}.{number}.csv" for number in count(1))
    return (folder / name for name in names if not (folder / name).exists())


def _command(protocol: Protocol, file: Path, table: Path) -> str:
    """With full paths, since NetLogo's script may change to its own folder."""
    paths = {"--model": protocol.model, "--setup-file": file, "--table": table}
    words = [word for option, path in paths.items() for word in (option, str(path.resolve()))]
    return shlex.join(["netlogo-headless.sh", *["--3d"] * protocol.netlogo.is_3d, *words])
