import gzip
import json

import networkx as nx
import numpy as np
import pytest
import scipy.io
from workbooks import write_workbook

import swathe
from swathe import SwatheError
from swathe.graphs.partitions import partition_of


def named_edges(graph):
    return {frozenset(map(str, edge)) for edge in graph.names[graph.edges].tolist()}


@pytest.mark.parametrize(
    ("name", "nodes", "edges", "note"),
    [
        ("power.gml", 4941, 6594, ""),
        ("as20graph.txt", 6474, 12_572, "12,572 edges listed in both directions"),
        ("football.graphml", 115, 613, ""),
        ("chesapeake.mtx", 39, 170, ""),
        ("usairports.csv", 755, 4623, "'passengers' ignored"),
    ],
)
def test_public_files_give_their_counts(corpus, name, nodes, edges, note):
    graph = swathe.read_graph(corpus / "graphs" / name)
    assert (graph.node_count, graph.edge_count) == (nodes, edges)
    assert note in "; ".join(graph.notes) if note else not graph.notes


@pytest.mark.parametrize("seed", range(6))
def test_every_format_gives_the_same_graph_with_its_names(tmp_path, seed):
    graph = nx.connected_watts_strogatz_graph(25, 4, 0.3, seed=seed)
    graph = nx.relabel_nodes(graph, [int, "n{}".format, lambda n: 7 * n + 1][seed % 3])
    table = nx.to_pandas_edgelist(graph).sample(frac=1, random_state=seed)
    writers = {
        "g.edges": lambda path: nx.write_edgelist(graph, path, data=seed % 2 == 0),
        "g.gml": lambda path: nx.write_gml(graph, path),
        "g.graphml": lambda path: nx.write_graphml(graph, path),
        "g.net": lambda path: nx.write_pajek(graph, path),
        "g.gexf": lambda path: nx.write_gexf(graph, path),
        "g.adjlist": lambda path: nx.write_adjlist(graph, path),
        "g.edges.gz": lambda path: nx.write_edgelist(graph, path),
        "g.gml.gz": lambda path: nx.write_gml(graph, path),
        "g.graphml.bz2": lambda path: nx.write_graphml(graph, path),
        "g.csv": lambda path: table.assign(w=1.5)[["w", "target", "source"]].to_csv(
            path, sep=";", decimal=",", index=False
        ),
        "g.tsv": lambda path: table.to_csv(path, sep="\t", header=False, index=False, lineterminator="\r\n"),
        "g.parquet": table.to_parquet,
        "g.csv.xz": lambda path: table.to_csv(path, index=False),
        "g.csv.zip": lambda path: table.to_csv(path, index=False),
        "g.json": lambda path: table.to_json(path, orient="records"),
        "links.json": lambda path: path.write_text(json.dumps(nx.node_link_data(graph))),
        "bare.ods": lambda path: write_workbook(path, {"edges": table.to_numpy().tolist()}),
        "g.ods": lambda path: write_workbook(path, {"edges": [list(table), *table.to_numpy().tolist()]}),
    }
    expected = swathe.read_graph(graph)
    assert named_edges(expected) == {frozenset(map(str, edge)) for edge in graph.edges}
    for name, write in writers.items():
        write(tmp_path / name)
        read = swathe.read_graph(tmp_path / name)
        assert (read.names.tolist(), read.edges.tolist(), [n for n in read.notes if "'w'" not in n]) == (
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


EDGES = [(0, 1), (1, 10), (2, 10), (3, 4), (5, 9)]  # Of 12 nodes, so that n10 sorts before n2.
LABELS = list("zyxwvutsrqpo")
MATRIX = "".join(" ".join(str(int((min(a, b), max(a, b)) in EDGES)) for b in range(12)) + "\n" for a in range(12))


def each(form, rows):
    return "".join(form.format(*row) for row in rows)


def graphml(node):
    return (
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">'
        '<key id="v" for="node" attr.name="name" attr.type="string"/><graph id="G" edgedefault="undirected">'
        + each(node, enumerate(LABELS))
        + each('<edge source="n{}" target="n{}"/>', EDGES)
        + "</graph></graphml>"
    )


NUMBERED_FILES = {
    "plain.graphml": graphml('<node id="n{}"/>'),
    "named.xml": graphml('<node id="n{}"><data key="v">{}</data></node>'),
    "named.gml": 'Creator "igraph version 1.0.0"\nVersion 1\ngraph\n[\n'
    + each('node [ id {} label "{}" ]\n', enumerate(LABELS))
    + each("edge [ source {} target {} ]\n", EDGES)
    + "]",
    "named.net": "% A title\r\n*Vertices 12\r\n"
    + each(' {} "{}" 0.1 0.2\r\n', enumerate(LABELS, 1))
    + '*Arcs :1 "likes"\r\n1 2 0.5 c Blue\r\n*Edges\r\n2 11\r\n11 3\r\n4 5\r\n6 10\r\n',
    "lists.paj": "*Network a\n*Vertices 12\n*Arcslist\n11 2 3\n*Edgeslist\n1 2\n4 5\n10 6\n"
    + "*Partition b\n*Vertices 12\n1\n",
    "matrix.net": "Who knows whom, 1968\n\n*Vertices 12\n*Matrix\n" + MATRIX,
    "out.sym": "% sym positive\n% 5 12 12\n1 2 1\t900\n2\t11 3 901\n3 11\n4 5 1 903 \n6 10 1 904\n",
    "g.lgl": "# 0\n1 0.5\n# 10\n1 2\n2 2\n# 3\n4 1\n# 5\n9 1\n# 6\n# 7\n# 8\n# 11\n",
    "g.adj": MATRIX,
}


@pytest.mark.parametrize("name", NUMBERED_FILES)
def test_nodes_keep_the_numbers_that_their_file_gives_them(project, name):
    path = project.folder / f"{name}.gz"
    path.write_bytes(gzip.compress(NUMBERED_FILES[name].encode()))
    for graph in map(swathe.read_graph, (path, project.write(name, NUMBERED_FILES[name]))):
        assert (graph.node_count, list(map(tuple, graph.edges.tolist()))) == (12, EDGES)
        assert graph.numbers_of(graph.names).tolist() == list(range(12))
        assert (graph.names.tolist() == LABELS) == name.startswith("named")


def test_igraphs_nodes_are_found_by_name_id_or_number(project):
    graph = swathe.read_graph(project.write("g.graphml", NUMBERED_FILES["named.xml"]))
    assert [graph.numbers_of(names).tolist() for names in (["p", "x"], ["n10", "n2"], [10, 2])] == [[10, 2]] * 3
    with pytest.raises(SwatheError, match="no node '12'"):
        graph.numbers_of([1, 12])


@pytest.mark.parametrize(
    "text",
    [
        "% bip unweighted\n% 3 3 2\n1 1\n1 2\n2 2\n",
        "*Vertices 5 3\n*Matrix\n1 1\n0 1\n0 0\n",
        "*Vertices 5 3\n*Edges\n1 4\n1 5\n2 5\n",
    ],
)
def test_the_two_modes_of_a_network_share_no_node(project, text):
    graph = swathe.read_graph(project.write("g.txt", text))
    assert (graph.names.tolist(), graph.edges.tolist()) == ([1, 2, 3, 4, 5], [[0, 3], [0, 4], [1, 4]])


def test_a_compressed_file_that_is_cut_short_is_refused(tmp_path):
    (tmp_path / "g.gz").write_bytes(gzip.compress(each("{} {}\n", enumerate(range(1, 999))).encode())[:-30])
    with pytest.raises(SwatheError, match="cannot be read"):
        swathe.read_graph(tmp_path / "g.gz")


def test_a_first_edge_that_stands_alone_is_no_header(project):
    assert swathe.read_graph(project.write("g.csv", "0,1\n2,3\n4,5\n6,7\n")).edge_count == 4


def test_what_is_dropped_is_reported(project):
    graph = swathe.read_graph(project.write("g.txt", "# a comment\n2 1 0.5\n1 2 1\n2 1 3\n0 0 1\n\n 0  2 1\n"))
    assert graph.edges.tolist() == [[0, 2], [1, 2]]
    assert graph.notes == (
        *("1 self-loop dropped", "1 duplicate edge dropped", "1 edge listed in both directions kept once"),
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
        ("*Vertices 3\n*Edges\n1 2\n0 1\n", "line 4: '0' is no number of a vertex from 1 to 3"),
        ("*Vertices 2\n*Edges\n1 2\n*Vertices 2\n*Edges\n", "line 4: a second network"),
        ("% sym dynamic\n1 2 +1 5\n1 2 -1 9\n", "gains and loses edges"),
        ("graph {\n0 -- 1;\n}\n", "DOT files are not read"),
        ('{"nodes": [{"name": "a"}, {"name": "b"}], "links": [{"source": "a", "target": "b"}]}', "needs an 'id'"),
        ("source,target\na,#x\n#x,b\n", "are comments"),
    ],
)
def test_an_unclear_edge_list_is_refused(project, text, message):
    with pytest.raises(SwatheError, match=message):
        swathe.read_graph(project.write("g.csv", text))


def test_nan_in_a_matrix_is_not_taken_for_an_edge(project):
    with pytest.raises(SwatheError, match="write 0 where there is no edge"):
        swathe.read_graph(project.write("g.adj", "0 1 nan nan\n1 0 1 nan\nnan 1 0 1\nnan nan 1 0\n"))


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
