"""What every comparison of two models concludes, and how that is shown."""

from dataclasses import dataclass, field
from html import escape

import pandas as pd


@dataclass(frozen=True)
class Judgement:
    p_value: float
    level: float
    findings: list[str]
    detectable: dict[str, float]
    notes: list[str]
    evidence: str
    families: dict[str, float] = field(repr=False)

    @property
    def passed(self) -> bool:
        return self.p_value > self.level

    def tables(self) -> dict[str, pd.DataFrame]:
        """As a study stores them."""
        summary = {"p_value": self.p_value, "level": self.level, "passed": self.passed, "note": str(self)}
        families = pd.DataFrame(self.families.items(), columns=["family", "p_value"])
        return {"verdict": pd.DataFrame([summary]), "families": families}

    def _statement(self) -> tuple[list[str], list[str]]:
        """Sentences, the headline first, and the items of the list below them."""
        raise NotImplementedError

    def __str__(self) -> str:
        sentences, items = self._statement()
        return "\n".join([*sentences, *(f"- {item}" for item in items), *self.notes])

    def _repr_html_(self) -> str:
        (headline, *sentences), items = self._statement()
        parts = [f"<p><b>{escape(headline)}</b></p>", *(f"<p>{escape(text)}</p>" for text in sentences)]
        parts += ["<ul>", *(f"<li>{escape(text)}</li>" for text in items), "</ul>"]
        parts += [f"<p>{escape(text)}</p>" for text in self.notes]
        return "".join(parts)
