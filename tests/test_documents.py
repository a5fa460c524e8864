import pytest

from swathe import SwatheError
from swathe.space.region import extended, read_space
from swathe.study.documents import read_yaml


def chain(first, form, length=12, width=9):
    links = (f"a{n + 1}: &a{n + 1} " + form % ", ".join([f"*a{n}"] * width) for n in range(length))
    return "\n".join([f"a0: &a0 {first}", *links])


BOMBS = {
    "merge keys": (chain("{k: 1}", "{<<: [%s]}"), "aliases add more than"),
    "lists": (chain("1", "[%s]"), "aliases add more than"),
    "long text": (chain("x" * 10_000, "[%s]", length=3), "aliases add more than"),
    "aliases as keys": (chain("1", "{? [%s] : 1}"), "aliases add more than"),
    "deep aliases": (chain("1", "[%s]", length=200, width=1), "nested more than 50 deep"),
    "deep blocks": ("a:\n" + "- " * 3000 + "1", "nested more than 50 deep"),
    "a circle": ("a: &a [*a]", "inside its own anchor"),
    "a circular merge": ("a: &a {<<: *a}", "inside its own anchor"),
    "a nested key": ("? [[a]]\n: 1", "a key is not plain text"),
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_short_file_that_stands_for_a_huge_one_is_refused(project, name):
    with pytest.raises(SwatheError, match=BOMBS[name][1]):
        read_yaml(project.write("s.yaml", BOMBS[name][0]))


def test_ordinary_aliases_and_merge_keys_are_read(project):
    text = "a: &a {min: 0, max: 1}\nb: *a\nc: {<<: *a, max: 2}"
    assert list(read_yaml(project.write("s.yaml", text)).values()) == [{"min": 0, "max": n} for n in (1, 1, 2)]


def test_derived_values_that_double_at_each_line_are_refused():
    derived = {"d0": "x"} | {f"d{n + 1}": f"d{n} + d{n}" for n in range(40)}
    with pytest.raises(SwatheError, match=r"derived\.d15: .* more than 100,000 terms"):
        extended(read_space({"x": [1, 2]}), [], derived, {})
