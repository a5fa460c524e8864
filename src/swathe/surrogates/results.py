"""Tables of results, with one type in each column."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

Row = dict[str, Any]


def result_table(rows: Iterable[Mapping[str, Any]], columns: str, texts: str) -> pd.DataFrame:
    """Names are parted by spaces. What a row lacks is an empty text in the columns of `texts`, and else NaN."""
    table = pd.DataFrame(list(rows), columns=columns.split())
    for name, cells in table.items():
        table[name] = cells.astype(object).fillna("").astype(str) if name in texts.split() else pd.to_numeric(cells)
    return table
