"""Running the two simulators of a comparison, each into a table of traces that `swathe verify` also reads."""

from contextlib import chdir
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from swathe.campaign import parquet
from swathe.campaign.campaign import Campaign
from swathe.campaign.designs import Designs
from swathe.campaign.task import describe
from swathe.errors import SwatheError
from swathe.graphs.graph import Graph, Nodes
from swathe.graphs.partitions import partition_of
from swathe.models.base import Model
from swathe.models.networks.model import NetworkModel
from swathe.schema import at
from swathe.space.keys import Keys, run_seeds
from swathe.stages.stage import Stage
from swathe.verification.settings import CompareSettings
from swathe.verification.sides import read_side


def settings_of(campaign: Campaign) -> CompareSettings:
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


def run_side(campaign: Campaign, stage: Stage) -> None:
    own, side = settings_of(campaign), stage.outputs[0].stem
    model, graph = own.candidate if side == "candidate" else campaign.study.model, graph_and_ranks(campaign)[0]
    (params, keys), tables = _setting(campaign, model), []
    with chdir(model.folder):
        simulate = model.load()
        for run, seed in enumerate(run_seeds(keys, np.arange(own.runs)).tolist()):
            with at(f"the {side}, with seed {seed}"):
                try:
                    trace = simulate(dict(params), seed).trace
                except Exception as error:  # Leaving the run out could hide the very fault that is sought.
                    raise SwatheError(describe(error)) from None
                if trace is None:
                    raise SwatheError(
                        "it gave no trace; return one as 'trace', or name an executable's file under that key."
                    )
                tables.append(
                    read_side(trace.assign(run=0) if isinstance(trace, pd.DataFrame) else [trace], graph).table(
                        graph, run
                    )
                )
    about = campaign.provenance() | {"model": model.label, "fingerprint": model.fingerprint()}
    parquet.write(
        stage.outputs[0], pa.Table.from_pandas(pd.concat(tables), preserve_index=False).replace_schema_metadata(), about
    )
