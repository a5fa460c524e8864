"""What the families that failed point to, in words and as a table of suspects."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from scipy.special import expit

from swathe.errors import counted
from swathe.verification.families import FamilyTests, by_edge
from swathe.verification.walk import Floats

FALSE_DISCOVERY_RATE = 0.1  # Among the edges named.
ODD_Z = 3.7
SHARED = "are random numbers shared?"


class Findings:
    """A cause shows in many families, so those that only repeat what was said are passed over."""

    def __init__(self, tests: FamilyTests, failed: Mapping[str, float]) -> None:
        self._tests, self._statistics, self._measures = tests, tests.statistics, tests.measures
        self._names = tests.statistics.graph.names
        self._sides, self._suspects = (tests.candidate, ~tests.candidate), list[tuple[str, object, object]]()
        texts = list(self._lost_edges()) if failed.keys() & tests.arc_sets.keys() else []
        families = sorted(failed.keys() - {"curves"}, key=lambda name: (failed[name], name))
        for family in sorted(families, key=lambda name: name != "rates"):
            texts += self._explain(family)
        for family in families:
            texts = texts or list(self._last_resort(family))
        texts += self._explain("curves") if "curves" in failed else []
        self.texts = list(dict.fromkeys(texts))
        self.suspects = pd.DataFrame(list(dict.fromkeys(self._suspects)), columns=["what", "one", "other"])

    def _strongest(self, name: str) -> tuple[int, str]:
        z = self._tests.z_scores(name)
        return int(np.abs(z).argmax()), "more" if z[np.abs(z).argmax()] > 0 else "less"

    def _explain(self, family: str) -> Iterator[str]:
        statistics, count = self._statistics, len(self._names)
        if family in self._tests.families:
            yield from self._odd_rate(family, only_distinct=family != "rates")
        elif family == "links":
            yield from self._odd_links(only_distinct=True)
        elif family in ("single nodes", "sources"):
            yield from self._odd_nodes(family)
        elif family == "stuck nodes":
            yield from self._stuck_nodes()
        elif family == "capacities":
            yield statistics.capacities[self._tests.z_scores(family).argmax()]
        elif family == "dependence":
            column, more = self._strongest(family)
            yield f"{statistics.dependences[column]} change together {more} often than in the reference; {SHARED}"
        elif family == "offsets":
            column, more = self._strongest(family)
            yield f"nodes whose numbers differ by {column % (count // 2) + 1} change together {more} often; {SHARED}"
        elif family == "curves":
            state, step = divmod(column := self._strongest(family)[0], len(statistics.curve_steps))
            new, old = (self._measures.curves[side, column].mean() for side in self._sides)
            yield (
                f"at step {statistics.curve_steps[step]}, {new:,.1f} nodes are in state {statistics.states[state]} on "
                f"average, against {old:,.1f} in the reference"
            )
        elif family == "endings":
            new, old = (self._tests.overdue[side].mean() for side in self._sides)
            one, other = ("candidate", "reference") if new > old else ("reference", "candidate")
            yield (
                f"the {one}'s runs stop early: {max(new, old):,.1f} more changes were due on average after their last, "
                f"against {min(new, old):,.1f} in the {other}"
            )
        elif family == "starts":
            column, more = self._strongest(family)
            state = statistics.states[statistics.shown[column // count]]
            yield f"node {self._names[column % count]} starts in state {state} {more} often than in the reference"

    def _last_resort(self, family: str) -> Iterator[str]:
        if family in self._tests.families:
            yield from self._odd_rate(family, only_distinct=False)
        elif family == "links":
            yield from self._odd_links(only_distinct=False)
        elif family.endswith("pairs"):
            yield f"certain pairs of nodes change together on one side only; {SHARED} The partition may tell which"
        elif family == "contexts":
            yield "some combination of a node's state and its neighbours' leads to other changes than in the reference"
        elif "edge" in family:
            yield "some edges carry less, or more, than in the reference; more runs or the partition may tell which"
        else:
            yield "some nodes behave otherwise than in the reference; more runs may tell which"

    def _odd_rate(self, family: str, *, only_distinct: bool) -> Iterator[str]:
        z = self._tests.z_scores("groups") * (self._tests.families == family)[:, None]
        due = np.array([self._measures.groups_due[side].sum(axis=0, dtype=float) for side in self._sides])
        seen = (due + [self._measures.groups[side].sum(axis=0, dtype=float) for side in self._sides]).round()
        if only_distinct:  # A change of the overall rate shows in every group too, and is said once.
            rest = _log_ratio(seen[:, :1] - seen, due[:, :1] - due)
            z *= _stands_out(_log_ratio(seen, due), rest, int(np.count_nonzero(z)))
        order = np.argsort(-np.abs(z), axis=None)[: 3 if family == "rates" else 1]
        for place, (group, transition) in enumerate(zip(*np.unravel_index(order, z.shape), strict=True)):
            if abs(z[group, transition]) <= (3 if place or only_distinct else 0):
                return
            (state, after), phrase = self._statistics.transitions[transition], self._statistics.groups[group].phrase
            (new, old), (new_due, old_due) = seen[:, group, transition], due[:, group, transition]
            if new and old:
                change = new / new_due / (old / old_due) - 1
                more = "more" if change > 0 else "less"
                how = f"change {abs(change):.0%} {more} often to state {after} than in the reference"
            elif new:
                how = f"change {new:,.0f} times to state {after}, and never in the reference"
            else:
                how = f"never change to state {after}, which they do {old:,.0f} times in the reference"
            self._suspects += [(family, phrase, "")] * (family in ("ranks", "steps"))
            yield " ".join(filter(None, [f"nodes in state {state}", phrase, how]))

    def _odd_links(self, *, only_distinct: bool) -> Iterator[str]:
        scores, squares = (
            np.array([sums[side].sum(axis=0, dtype=float) for side in self._sides])
            for sums in (self._measures.links, self._measures.links_due)
        )
        inside, rest = _gap(scores, squares), _gap(scores[:, :1] - scores, squares[:, :1] - squares)
        z = self._tests.z_scores("links")
        z = (z * (_stands_out(inside, rest, len(z)) | (not only_distinct)))[1:]
        if abs(z[group := np.abs(z).argmax()]) > 3 * only_distinct:
            self._suspects.append(("links", phrase := self._statistics.links[1 + group], ""))
            yield f"edges {phrase} carry {'more' if z[group] > 0 else 'less'} than in the reference"

    def _odd_nodes(self, family: str) -> Iterator[str]:
        z = self._tests.z_scores(family.removeprefix("single ")).reshape(len(self._names), -1)
        z = np.abs(z - np.median(z, axis=0)).max(axis=1)
        limit = ODD_Z + 0.3 * np.log10(max(1, len(z) / 1000))
        if odd := self._names[np.argsort(-z)[: np.count_nonzero(z > limit)]].tolist():
            self._suspects += [("node", name, "") for name in odd]
            how = "acted on their neighbours" if family == "sources" else "changed"
            yield f"{counted(len(odd), 'node')} {how} at odd rates, most of all {', '.join(map(str, odd[:5]))}"

    def _stuck_nodes(self) -> Iterator[str]:
        new, old = (self._tests.stuck_evidence()[side].sum(axis=0) for side in self._sides)
        columns = np.argsort(-new)
        columns = columns[((new > np.log(20 * len(new))) & (old < 0))[columns]]
        nodes, transitions = np.divmod(columns, per_node := len(new) // len(self._names))
        if stuck := self._names[pd.unique(nodes)].tolist():
            self._suspects += [("node", name, "") for name in stuck]
            changes = {self._statistics.transitions[transition] for transition in transitions.tolist()}
            what = " from {} to {}".format(*changes.pop()) if len(changes) == 1 and per_node > 1 else ""
            yield (
                f"{counted(len(stuck), 'node')} hardly ever changed{what}, most of all {', '.join(map(str, stuck[:5]))}"
            )

    def _lost_edges(self) -> Iterator[str]:
        graph, ranks, sets = self._statistics.graph, self._statistics.ranks, self._tests.arc_sets
        named = {family: self._surely_lost(arcs) for family, arcs in sets.items()}
        one_way = named["one-way edges"][1] > named["cut edges"][1]
        arcs = np.concatenate([named["one-way edges" if one_way else "cut edges"][0], named["edges"][0]])
        ends = np.column_stack([graph.neighbours[arcs], graph.owners[arcs]])
        if not (names := self._names[ends if one_way else np.sort(ends)].tolist()):
            return
        self._suspects += [("edge", one, other) for one, other in names]
        where = ""
        if ranks is not None:
            pairs, counts = np.unique(np.sort(ranks[ends]), axis=0, return_counts=True)
            cut = pairs[:, 0] != pairs[:, 1]
            between = f"between ranks {pairs[0, 0]} and {pairs[0, 1]}" if len(pairs) == 1 else "between ranks"
            where = f", {'all' if cut.all() else f'{counts[cut].sum():,} of them'} {between}," if cut.any() else ""
        examples = ", ".join(f"{one} {'to' if one_way else '-'} {other}" for one, other in names[:3])
        yield (
            f"{counted(len(names), 'edge')}{where} seemed to carry nothing{' in one direction' * one_way}, such as "
            f"{examples}"
        )

    def _surely_lost(self, arcs: np.ndarray) -> tuple[np.ndarray, float]:
        """An arc of each edge to name, the surest first, and the log likelihood ratio that any is lost."""
        new, old = (by_edge(self._measures.evidence[side].sum(axis=0, keepdims=True), arcs)[0] for side in self._sides)
        fraction = 0.05
        for _ in range(100 if len(arcs) else 0):  # Expectation maximisation.
            fraction = float(np.clip(expit(new + np.log(fraction / (1 - fraction))).mean(), 1e-9, 1 - 1e-9))
        gain = float(np.logaddexp(np.log(1 - fraction), np.log(fraction) + new).sum())
        scores = by_edge(self._measures.arcs[self._sides[0]], arcs)
        # Edges that all carry a little less must not pass for a few that carry nothing.
        if gain < 4 + min(scores.sum(), 0) ** 2 / (2 * (scores**2).sum() + 1):
            return arcs[:0, 0], 0
        order = np.argsort(-new)
        wrong = expit(-new[order] - np.log(fraction / (1 - fraction)))
        is_named = np.cumsum(wrong) <= FALSE_DISCOVERY_RATE * np.arange(1, len(order) + 1)
        order = order[is_named & (wrong < 0.5)]
        return arcs[order[(new[order] > 0.5) & (old[order] < new[order])], 0], gain


def _stands_out(inside: tuple[Floats, Floats], rest: tuple[Floats, Floats], groups: int) -> np.ndarray:
    """Whether a group differs more than all outside it, by more than the best of so many groups would by chance."""
    beyond = np.abs(inside[0] - rest[0]) > np.sqrt(2 * np.log(20 * max(groups, 1))) * np.hypot(inside[1], rest[1])
    return beyond & (np.abs(inside[0]) > np.abs(rest[0]))


def _log_ratio(seen: Floats, due: Floats) -> tuple[Floats, Floats]:
    """Of the candidate's rate to the reference's, with its standard error."""
    seen = seen.clip(0) + 0.5
    new, old = np.log(seen / (due.clip(0) + 0.5))
    return new - old, np.sqrt((1 / seen).sum(axis=0))


def _gap(scores: Floats, squares: Floats) -> tuple[Floats, Floats]:
    """How much more some arcs carry on the candidate's side, with its standard error."""
    new, old = scores / (squares := squares.clip(0) + 1)
    return new - old, np.sqrt((1 / squares).sum(axis=0))
