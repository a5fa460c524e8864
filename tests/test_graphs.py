import networkx as nx
import numpy as np
import pytest
import scipy.io

import swathe
from swathe import SwatheError
from swathe.graphs.partitions import partition_of


def named_edges(graph):
    return {frozenset(map(str, edge)) for edge in graph.names[graph.edges].tolist()}


@pytest.mark.parametrize(
    ("name", "nodes", "edges", "note"),
    [
        ("power.gml", 4941, 6594, ""),
        ("as20graph.txt", 6474, 12_572, "12,572 edge(s) listed in both directions"),
        ("football.graphml", 115, 613, ""),
        ("chesapeake.mtx", 39, 170, ""),
        ("usairports.csv", 755, 4623, "'passengers' ignored"),
    ],
)
def test_public_files_give_their_counts(corpus, name, nodes, edges, note):
    graph = swathe.read_graph(corpus / "graphs" / name)
    assert (graph.node_count, graph.edge_count) == (nodes, edges) and note in "; ".join(graph.notes)


@pytest.mark.parametrize("seed", range(6))
def test_every_format_gives_the_same_graph_with_its_names(tmp_path, seed):
    graph = nx.connected_watts_strogatz_graph(25, 4, 0.3, seed=seed)
    graph = nx.relabel_nodes(graph, [int, "n{}".format, lambda n: 7 * n + 1][seed % 3])
    table = nx.to_pandas_edgelist(graph).sample(frac=1, random_state=seed)
    writers = {
        "g.edges": lambda path: nx.write_edgelist(graph, path, data=seed % 2 == 0),
        "g.gml": lambda path: nx.write_gml(graph, path),
        "g.graphml": lambda path: nx.write_graphml(graph, path),
        "g.csv": lambda path: table.assign(w=1.5)[["w", "target", "source"]].to_csv(
            path, sep=";", decimal=",", index=False
        ),
        "g.tsv": lambda path: table.to_csv(path, sep="\t", header=False, index=False, lineterminator="\r\n"),
        "g.parquet": table.to_parquet,
    }
    expected = swathe.read_graph(graph)
    assert named_edges(expected) == {frozenset(map(str, edge)) for edge in graph.edges}
    for name, write in writers.items():
        write(tmp_path / name)
        found = swathe.read_graph(tmp_path / name)
        assert (found.names.tolist(), found.edges.tolist(), [n for n in found.notes if "'w'" not in n]) == (
            expected.names.tolist(),
            expected.edges.tolist(),
            [],
        ), name
    scipy.io.mmwrite(tmp_path / "g.mtx", expected.adjacency)
    for source in (expected.adjacency, tmp_path / "g.mtx"):
        assert swathe.read_graph(source).edges.tolist() == expected.edges.tolist()


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("2.0e+00 1.0e+01\n1.0e+01 1.0e+05\n", [2, 10, 100_000]),
        ("from,to\n2,10\n10,1e+05\n", [2, 10, 100_000]),
        ("# time,source,target\n20,2,10\n40,10,11\n", [2, 10, 11]),
        ("0 1 {}\n1 2 {'weight': 2, 'kind': 'a'}\n", [0, 1, 2]),
        ("0 1 # first, and best\n1 2\n", [0, 1, 2]),
        ("(0, 0) (0, 1) {}\n(0, 1) (1, 1) {}\n", ["(0, 0)", "(0, 1)", "(1, 1)"]),
        ('"Al Bo" Cy\nCy "Di, Ed"\n', ["Al Bo", "Cy", "Di, Ed"]),
    ],
)
def test_a_path_of_three_as_other_programs_write_it(project, text, names):
    graph = swathe.read_graph(project.write("g.txt", text))
    assert (graph.names.tolist(), graph.edges.tolist()) == (names, [[0, 1], [1, 2]])


def test_a_first_edge_that_stands_alone_is_no_header(project):
    assert swathe.read_graph(project.write("g.csv", "0,1\n2,3\n4,5\n6,7\n")).edge_count == 4


def test_what_is_dropped_is_reported(project):
    graph = swathe.read_graph(project.write("g.txt", "# a comment\n2 1 0.5\n1 2 1\n2 1 3\n0 0 1\n\n 0  2 1\n"))
    assert graph.edges.tolist() == [[0, 2], [1, 2]]
    assert graph.notes == (
        *("1 self-loop(s) dropped", "1 duplicate edge(s) dropped", "1 edge(s) listed in both directions kept once"),
        "'column 3' ignored",
    )
    assert "such as 'BO' and 'Bo'" in swathe.read_graph(nx.Graph([("Bo", "Al"), ("Al", "BO")])).notes[0]
    assert swathe.read_graph(nx.DiGraph([(0, 1, {"weight": 2})])).notes == ("directions ignored", "weights ignored")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("left,right\n0,1\n1,2\n2,3\n", "line 1: 'left right' could be a header"),
        ("0 1\n1 2\n2\n3 4\n4 5\n5 6\n6 7", "line 3 has 1 cell"),
        ("source,target\n0,1\n1,\n", "line 3: an edge needs two nodes"),
        ("# nothing\n", "no edges"),
        ("s u\ns v\nu v\nv t\n", "'u v' could be a header"),
        ("0,1\n5,6\n6,7\n7,8\n", "'0 1' could be a header"),
        ("9 4\n0 1\n1 2\n2 3\n3 0\n", "the numbers of nodes and edges"),
        ("20 1 2\n20 2 3\n40 3 4\n60 1 4\n", "third column could hold nodes"),
        ("0,1,0,1\n1,0,1,0\n0,1,0,1\n1,0,1,0\n", "adjacency matrix"),
        ("from,to\n1,2\n2,10\n4,NA\n", "'NA' stands among numbered nodes"),
        ("source,target\na,#x\n#x,b\n", "are comments"),
    ],
)
def test_an_unclear_edge_list_is_refused(project, text, message):
    with pytest.raises(SwatheError, match=message):
        swathe.read_graph(project.write("g.csv", text))


def test_partitions_come_from_metis_or_from_the_user(project):
    halves = nx.relabel_nodes(
        nx.barbell_graph(10, 0), dict(enumerate(np.random.default_rng(0).permutation(20).tolist()))
    )
    graph = swathe.read_graph(halves)
    assert np.count_nonzero(np.diff(partition_of(graph, "metis", 2)[graph.edges])) == 1
    graph = swathe.read_graph(nx.path_graph("abc"))
    assert partition_of(graph, project.write("p.csv", "Node;Rank\nc;1\na;0\nb;1\n"), 2).tolist() == [0, 1, 1]
    with pytest.raises(SwatheError, match="node 'b' is not listed"):
        partition_of(graph, {"a": 0, "c": 1}, 2)
