"""What a sensitivity analysis found, in sentences."""

from collections.abc import Mapping

import pandas as pd

from swathe.report.words import listed

NOTABLE = 0.05
MAX_NAMED = 3


def answers(tables: Mapping[str, pd.DataFrame]) -> list[str]:
    sentences = [_of_output(fit, tables) for _, fit in tables["fits"].iterrows()]
    for _, row in tables["boundaries"].iterrows():
        if row["note"]:
            sentences.append(f"{row['boundary']} ({row['condition']}) has no boundary: {row['note']}.")
        else:
            sentences.append(
                f"{row['boundary']} ({row['condition']}, {row['share']:.0%} of runs) is best told by "
                f"{row['formula']}, with a "
                f"balanced accuracy of {row['balanced_accuracy']:.0%} ({row['low']:.0%} to {row['high']:.0%}) "
                "on held-out "
                f"settings{', which is no better than guessing' * int(row['low'] <= 0.5)}."
            )
    return sentences


def _of_output(fit: pd.Series, tables: Mapping[str, pd.DataFrame]) -> str:
    output = fit["output"]
    if fit["note"]:
        return f"{output} has no ranking: {fit['note']}."
    indices = tables["indices"][tables["indices"]["output"] == output]
    linked = [" + " in name and {*name.split(" + ")} <= {*indices["parameter"]} for name in indices["parameter"]]
    indices = indices[[not own for own in linked]].nlargest(MAX_NAMED, "total")
    leading = indices[indices["total"] >= min(NOTABLE, indices["total"].max())]
    named = [
        f"{row.parameter} ({row.total:.2f}, from {row.total_low:.2f} to {row.total_high:.2f})"
        for row in leading.itertuples()
    ]
    text = f"{output} depends most on {listed(named)}."
    noise = f"{fit['noise_share']:.1%} of its variance"
    text += (
        f" Seed noise is {noise}" if fit["noise_from"] == "replicates" else f" Noise and misfit together are {noise}"
    )
    text += "." if pd.isna(fit["q2"]) else f"; the metamodel's Q\u00b2 is {fit['q2']:.2f}."
    steps = tables["reduction"]
    if len(fixable := steps[(steps["output"] == output) & steps["fixable"].astype(bool)]):
        names = listed(list(fixable["parameter"])) if len(fixable) <= MAX_NAMED else f"{len(fixable)} parameters"
        text += f" Fixing {names} costs {fixable['cost'].iloc[-1]:.1%} of the variance."
    return text
