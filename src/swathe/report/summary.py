"""A campaign at a glance, for a notebook."""

from collections.abc import Sequence
from html import escape
from typing import NamedTuple

import pandas as pd

from swathe.campaign.progress import DesignProgress
from swathe.campaign.workspace import Workspace


class Summary(NamedTuple):
    workspace: Workspace
    designs: Sequence[DesignProgress]
    stored_runs: int
    tables: Sequence[str]  # Those that are up to date.

    def html(self) -> str:
        study = self.workspace.study
        facts = {
            "Model": study.model.label if study.options.model else "none; its runs were made elsewhere",
            "Parameters": ", ".join(study.space.names),
            "Stored runs": f"{self.stored_runs:,}",
            "Folder": str(self.workspace.folder),
            "Tables": ", ".join(self.tables),
        }
        rows = "".join(
            f'<tr><th>{name}</th><td style="text-align: left">{escape(fact)}</td></tr>'
            for name, fact in facts.items()
            if fact
        )
        counts = pd.DataFrame([design.counts for design in self.designs]).to_html(index=False) if self.designs else ""
        return f"<p><b>Campaign {escape(study.name)}</b></p><table>{rows}</table>{counts}"
