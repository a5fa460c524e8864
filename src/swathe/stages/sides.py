"""Running the two simulators of a comparison, each into a table of traces that `swathe verify` also reads."""

import pickle
from collections.abc import Generator
from contextlib import closing
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from swathe.campaign import parquet
from swathe.campaign.campaign import Campaign
from swathe.campaign.dependencies.tracker import Tracker
from swathe.campaign.designs import Designs
from swathe.campaign.versions import Version
from swathe.campaign.workers.messages import Assignment, Result
from swathe.campaign.workers.supervisor import Supervisor
from swathe.campaign.workers.task import TraceTask
from swathe.errors import SwatheError
from swathe.graphs.graph import Graph, Nodes
from swathe.graphs.partitions import partition_of
from swathe.models.base import Model
from swathe.models.networks.model import NetworkModel
from swathe.schema import at
from swathe.space.columns import OK
from swathe.space.keys import Keys, run_seeds
from swathe.stages.stage import Stage
from swathe.verification.options import CompareOptions
from swathe.verification.sides import read_side


def settings_of(campaign: Campaign) -> CompareOptions:
    assert campaign.study.settings.verification.compare
    return campaign.study.settings.verification.compare


def _setting(campaign: Campaign, model: Model) -> tuple[dict[str, Any], Keys]:
    study = campaign.study
    columns = Designs(campaign).columns(name := settings_of(campaign).chosen_design(study.settings.designs))
    if len(keys := study.keys(columns)) != 1:
        raise SwatheError(
            f"verification.compare: the design '{name}' has {len(keys):,} settings; use one, of kind point."
        )
    return study.params_for(model, columns, 0), keys


def graph_and_ranks(campaign: Campaign) -> tuple[Graph, Nodes | None]:
    from swathe.models.networks.simulation import graph_for

    own, model = settings_of(campaign), campaign.study.model
    params = _setting(campaign, model)[0]
    graph = graph_for(model.accepted(params) if isinstance(model, NetworkModel) else params)
    if isinstance(own.candidate, NetworkModel) and own.candidate.parts > 1 and not own.partition:
        return graph, partition_of(graph, own.candidate.partition, own.candidate.parts)
    return graph, partition_of(graph, own.partition) if own.partition else None


def _traces(task: TraceTask, seeds: list[int], timeout: float | None, tracker: Tracker) -> Generator[Result]:
    # A simulator's own threads may be the very thing under test.
    with Supervisor(one_thread=False) as supervisor:
        supervisor.assign(Assignment(pickle.dumps(task), timeout))
        for seed in seeds:
            supervisor.submit([(seed,)])
            while not (results := supervisor.poll(0.05)):
                pass
            tracker.add(supervisor.take_openings())
            yield results[0]


def run_side(campaign: Campaign, stage: Stage) -> None:
    own, side = settings_of(campaign), stage.outputs[0].stem
    model, graph = (
        campaign.study.spelt(own.candidate) if side == "candidate" else campaign.study.model,
        graph_and_ranks(campaign)[0],
    )
    (params, keys), tables = _setting(campaign, model), []
    seeds = run_seeds(keys, np.arange(own.runs)).tolist()
    version, timeout = Version(campaign.store, model), campaign.study.settings.execution.timeout
    tracker = Tracker(version, campaign.study.known_files(model))
    with closing(_traces(TraceTask(model, params), seeds, timeout, tracker)) as results:
        for run, seed in enumerate(seeds):
            with at(f"the {side}, with seed {seed}"):
                status, error, _, _, extras = next(results)
                if status != OK:  # Leaving the run out could hide the very fault that is sought.
                    raise SwatheError(error)
                if (trace := extras["trace"]) is None:
                    raise SwatheError(
                        "it gave no trace; return one as 'trace', or name an executable's file under that key."
                    )
                read = read_side(trace.assign(run=0) if isinstance(trace, pd.DataFrame) else [trace], graph)
                tables.append(read.table(graph, run))
    tracker.record()
    about = campaign.provenance() | {"model": model.label, "fingerprint": version.name} | version.described()
    table = pa.Table.from_pandas(pd.concat(tables), preserve_index=False)
    parquet.write(stage.outputs[0], table.replace_schema_metadata(), about)
