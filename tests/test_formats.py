import random
from itertools import product

import pytest
from covering_oracle import valid_rows

from swathe import SwatheError
from swathe.design.sampled import factorial
from swathe.space.formats.read import read_model_file
from swathe.space.region import Space

LEVELS = {"size": [1, 5, 10], "other": [1, 5, 10], "disk": ["FAT", "Fat32", "NTFS"]}
PICT = "# A comment\nSize: 1, 5, 10\nOther: <size>\nDisk: FAT | old, Fat32 (3), NTFS\n"
ACTS = (
    "[System]\nName: t\n[Parameter]\n-- A comment\nsize (int): 1, 5, 10\nother (int): 1, 5, 10\ndisk (enum): FAT, "
    "Fat32, NTFS\n"
)
XML = """<?xml version="1.0"?>
<System name="t"><Parameters>
<Parameter name="n" type="0"><values><value>1</value><value>2</value></values><basechoices/></Parameter>
<Parameter name="f" type="2"><values><value>true</value><value>false</value></values></Parameter>
</Parameters><Relations><Relation Strength="1" Default="true"><Parameter name="n"/><Parameter name="f"/>
</Relation></Relations><Constraints><Constraint text="n &lt; 2 =&gt; f"/></Constraints></System>"""
TERMS = [  # As Python, PICT and ACTS write it.
    ("size < other", "[SIZE] < [other]", "size < other"),
    ("size != 5", "[size] <> 5", "size != 5"),
    ("other >= 5", "[other] >= 5.0", "other / 2 >= 2"),
    ("size in (1, 10)", "[size] IN {1, 10}", "size % 9 == 1"),
    ("disk == 'FAT'", '[disk] = "fat"', 'disk = "FAT"'),
    ("disk != 'NTFS'", '[disk] LIKE "f?t*"', '!(disk == "NTFS")'),
    ("disk == 'NTFS'", '[disk] > "g"', 'disk != "FAT" && disk != "Fat32"'),
    ("disk != 'Fat32'", '[disk] not in {"FAT32"}', '"Fat32" != disk'),
]


def settings_of(project, text):
    space = read_model_file(project.write("model.txt", text))
    columns = factorial(Space(space.parameters))
    return set(zip(*(values[space.valid(columns)].tolist() for values in columns.values()), strict=True))


def test_random_constraints_mean_the_same_in_each_format(project):
    generator = random.Random(0)
    shapes = [
        ("({0}) or ({1}) and not ({2})", "{0} OR {1} and NOT {2};", "({0}) || ({1}) && !({2})"),
        ("({1}) if ({0}) else ({2})", "IF {0}\n  THEN {1}\n  ELSE {2};", "({0}) => ({1})\n!({0}) => ({2})"),
        ("not (({0}) and ({1})) or ({2})", "if ({0} and {1}) then {2};", "({0}) => ({1}) => ({2})"),
    ]
    for shape, _ in product(shapes, range(15)):
        terms = zip(*generator.sample(TERMS, 3), strict=True)
        python, pict, acts = (form.format(*spelt) for form, spelt in zip(shape, terms, strict=True))
        expected = set(valid_rows(LEVELS, lambda python=python, **row: eval(python, row)))
        assert settings_of(project, PICT + pict) == expected, pict
        assert settings_of(project, f"{ACTS}[Constraint]\n{acts}") == expected, acts


def test_pict_compares_negative_values_without_their_prefix(project):
    text = 'A: ~-1, 2\nB: ~0, 3\nC: x, y\nIF [A] < 0 THEN [C] = "x";\nIF IsNegative(B) THEN [C] = "y";'
    assert settings_of(project, text) == {("~-1", 3, "x"), (2, "~0", "y"), (2, 3, "x"), (2, 3, "y")}


def test_acts_xml_is_read(project):
    assert settings_of(project, XML) == {(1, True), (2, True), (2, False)}
    assert read_model_file(project.folder / "model.txt").strength == 1


def test_acts_xml_is_read_as_acts_saves_it_with_a_test_set(project):
    def values(*cells):
        return "".join(f"<Value>{cell}</Value>" for cell in cells)

    tests = [values(1, "TRUE", 2, "ok"), values(2, "*", 1, ""), values(3, "false", "", "")]
    saved = (
        '<OutputParameters><Parameter name="seen" type="1"/></OutputParameters>'
        f"<Testset>{''.join(f'<Testcase>{test}</Testcase>' for test in tests)}</Testset>"
        f"<Header>{values('', 'F', 'N', 'SEEN')}</Header><Stat-Data><Algorithm>IPOG</Algorithm></Stat-Data></System>"
    )
    space = read_model_file(project.write("m.xml", XML.replace("</System>", saved)))
    assert space.names == ["n", "f"] and space.start == [[1, 0], [0, -1], [-1, 1]]


def test_pict_levels_keep_their_spellings_and_stay_distinct(project):
    text = "A: 007, 1e3\nB: 1, 2.5\nC: 4.0, 4.5\nD: 1.1, 1.10\nE: TRUE, true\nF: C#, a;b, #1 # no, <none>\nG: 1, 2"
    space = read_model_file(project.write("m.pict", text))
    assert space.spellings() == {"A": {7: "007", 1000: "1e3"}, "B": {1: "1", 2.5: "2.5"}}
    levels = [space.parameters[name].levels for name in "DEF"]
    assert levels == [("1.1", "1.10"), ("TRUE", "true"), ("C#", "a;b", "#1 # no", "<none>")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PICT + "[Sise] = 1;", "line 5: there is no parameter 'Sise'. Did you mean 'Size'"),
        (PICT + '\n[Size] = "1";', "line 6: 'Size' is numeric"),
        (PICT + "[Size] = 1", "line 5: the constraint ends too soon"),
        (PICT + "$Result: a, b", "line 5: .* not supported"),
        (PICT + "{Size, Disk} @ 3", "line 5: a sub-model of 2"),
        (PICT + "Size: 3", "line 5: .* defined twice"),
        (ACTS + "[Misc]\nx", r"line 8: the section \[Misc\] is not supported"),
        (ACTS + "x (float): 1", "line 8: the type 'float' is not supported"),
        (ACTS + '[Constraint]\ndisk = "FTA"', "line 9: 'FTA' is no level of 'disk'"),
        (ACTS + "[Constraint]\nsize ^ 2", r"line 9: the constraint cannot be read from '\^ 2'"),
        (
            XML.replace("<Relations>", "<OutputParameters><Parameter/></OutputParameters><Relations>"),
            "line 5: <Parameter> is not",
        ),
        (XML[:-3], "line 6: not valid XML"),
    ],
)
def test_what_is_not_understood_is_an_error_with_its_line(project, text, message):
    with pytest.raises(SwatheError, match=message):
        read_model_file(project.write("model.txt", text))
