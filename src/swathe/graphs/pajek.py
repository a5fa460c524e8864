"""Pajek networks. networkx's reader needs a line for each vertex, and takes neither lists nor a second section."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from swathe.errors import SwatheError
from swathe.graphs.graph import MAX_NODES, Graph, graph_of
from swathe.graphs.naming import as_names
from swathe.schema import at

START = re.compile(r"(?:.*+\n){0,1000}?[ \t]*\*(network|vertices)\b", re.IGNORECASE)  # Below any title.
VERTEX = re.compile(r'(\S+)\s*(?:"((?:\\.|[^"\\])*)"|"([^"]*)"|(\S+))?')
LINKS = ("edges", "arcs", "edgeslist", "arcslist", "matrix")
OF_PROJECTS = ("partition", "vector", "permutation", "cluster", "hierarchy")


class _Section(NamedTuple):
    line: int
    keyword: str  # As written.
    kind: str  # In lower case.
    arguments: list[str]
    body: list[tuple[int, str]]  # Lines, with their numbers.


def read_pajek(text: str) -> Graph:
    (vertices, *links), notes = _network(text)
    with at(f"line {vertices.line}"):
        if not vertices.arguments:
            raise SwatheError("*Vertices needs the number of vertices.")
        count = _vertex(vertices.arguments[0], MAX_NODES)
        first_mode = _vertex(vertices.arguments[1], count) if vertices.arguments[1:2] not in ([], ["0"]) else 0
    lines = chain.from_iterable(_links(section, count, first_mode) for section in links)
    table = np.array(list(lines), np.int64).reshape(-1, 3)
    notes += ["directions ignored"] * any(section.kind.startswith("arcs") and section.body for section in links)
    notes += ["weights ignored"] * bool(table[:, 2].any())
    notes += ["times ignored"] * any(line.endswith("]") for section in links for _, line in section.body)

    labels, numbers = _labels(vertices, count), np.arange(count)
    names = as_names([labels.get(number + 1) for number in range(count)]) if len(labels) == count else None
    if names is None:
        notes += ["labels ignored, as some are absent or repeated"] * bool(labels)
    # networkx writes its nodes in any order, and igraph those of the first mode first, labelled with their numbers.
    elif _is_from_networkx(vertices) or (first_mode and np.array_equal(np.sort(names), numbers + 1)):
        names, numbers = np.unique(names, return_inverse=True)
    ends = numbers[table[:, :2] - 1]
    mirrored = not first_mode and all(section.kind == "matrix" for section in links)
    in_file = np.argsort(numbers) + 1
    graph = graph_of(ends[:, 0], ends[:, 1], in_file if names is None else names, notes, mirrored=mirrored)
    return graph if names is None or names.dtype.kind == "i" else replace(graph, other_names=(in_file,))


def _network(text: str) -> tuple[list[_Section], list[str]]:
    """The vertices and then the links of the file's one network, and notes on what else a project file holds."""
    sections: list[_Section] = []
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line.startswith("*"):
            keyword, *arguments = line[1:].partition("%")[0].replace(":", " :").split() or [""]
            sections.append(_Section(number, keyword, keyword.lower(), arguments, []))
        elif line and not line.startswith("%") and sections:
            sections[-1].body.append((number, line))
    network: list[_Section] = []
    others: list[str] = []
    in_network = True
    for section in sections:
        if section.kind in ("network", *OF_PROJECTS):
            in_network = section.kind == "network"
            others += [f"*{section.keyword} ignored"] * (not in_network)
        elif section.kind not in ("vertices", *LINKS):
            raise SwatheError(f"line {section.line}: Pajek's section *{section.keyword} is not supported.")
        elif in_network:
            if (section.kind == "vertices") == bool(network):
                problem = "a second network starts here; keep one" if network else "*Vertices must come first"
                raise SwatheError(f"line {section.line}: {problem}.")
            network.append(section)
    if len(network) < 2:
        raise SwatheError("a Pajek network needs *Vertices, and then *Edges, *Arcs, their lists or *Matrix.")
    return network, list(dict.fromkeys(others))


def _is_from_networkx(vertices: _Section) -> bool:
    return vertices.keyword == "vertices" and all(" ellipse" in line for _, line in vertices.body)


def _vertex(text: str, count: int) -> int:
    if not (text.isdecimal() and len(text) < 12 and 1 <= int(text) <= count):
        raise SwatheError(f"'{text[:40]}' is no number of a vertex from 1 to {count:,}.")
    return int(text)


def _labels(vertices: _Section, count: int) -> dict[int, str]:
    labels = {}
    for number, line in vertices.body:
        parts = VERTEX.match(line)
        assert parts
        with at(f"line {number}"):
            if (vertex := _vertex(parts[1], count)) in labels:
                raise SwatheError(f"vertex {vertex} is listed twice; is *Edges missing above?")
        labels[vertex] = (parts[2] or parts[3] or parts[4] or "").replace('\\"', '"').replace("&#34;", '"')
    return labels if any(labels.values()) else {}


def _links(section: _Section, count: int, first_mode: int) -> Iterator[tuple[int, int, bool]]:
    """Two vertices, and whether their link has a weight."""
    if section.kind == "matrix":
        yield from _matrix(section, count, first_mode)
        return
    for number, line in section.body:
        cells = (re.sub(r"^\d+\s*:", "", line) if ":" in line else line).split()  # Without a relation's number.
        try:
            if section.kind.endswith("list"):
                source = _vertex(cells[0], count)
                yield from ((source, _vertex(cell.removeprefix("-"), count), False) for cell in cells[1:])
            else:
                weighted = len(cells) > 2 and cells[2] not in ("1", "1.0") and cells[2][0] in "+-.0123456789"
                yield _vertex(cells[0], count), _vertex(cells[1], count), weighted
        except IndexError:
            raise SwatheError(f"line {number}: an edge needs two nodes.") from None
        except SwatheError as error:
            raise SwatheError(f"line {number}: {error}") from None


def _matrix(section: _Section, count: int, first_mode: int) -> Iterator[tuple[int, int, bool]]:
    """A two-mode matrix has a row for each vertex of the first mode, and a column for each of the second."""
    cells = [cell for _, line in section.body for cell in line.split()]
    rows, skipped = (count, 0) if len(cells) == count**2 or not first_mode else (first_mode, first_mode)
    try:
        matrix = np.array(cells, float).reshape(rows, count - skipped)
    except ValueError:
        raise SwatheError(f"line {section.line}: expected {rows:,} rows of {count - skipped:,} numbers.") from None
    for row, column in np.argwhere(matrix).tolist():
        yield row + 1, skipped + column + 1, bool(matrix[row, column] != 1)
