"""The stage that judges two simulators by their traces."""

from swathe.campaign.campaign import Campaign
from swathe.files.tables import write_table
from swathe.stages.sides import graph_and_ranks, settings_of
from swathe.stages.stage import Stage
from swathe.verification.sides import read_side
from swathe.verification.verdict import judge


def compare(campaign: Campaign, stage: Stage) -> None:
    graph, ranks = graph_and_ranks(campaign)
    reference, candidate = (read_side(path, graph) for path in stage.inputs[:2])
    verdict = judge(graph, reference, candidate, ranks, level=settings_of(campaign).level, paired=True, seed=0)
    print(verdict)
    tables = verdict.tables()
    for path in stage.outputs:
        write_table(tables[path.stem], path)
