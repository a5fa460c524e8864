"""A stored run counts for the model that made it, and for no other."""

import os

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from swathe import SwatheError
from swathe.models.local_code import with_imports
from swathe.space.expressions import evaluate, parse


def changed(project):
    return project.swathe("status")[1].partition("A change to the model (")[2].partition(")")[0]


def test_files_that_the_model_opens_count_and_those_that_it_writes_do_not(project):
    project.write("data/a.txt", "10")
    project.model("""
        x += sum(int(open(f"data/{name}").read()) for name in os.listdir("data"))
        try: x += int(open("optional.txt").read())
        except FileNotFoundError: pass
    """)
    first = project.run()
    project.calls()
    project.write("data/a.txt", "10")
    assert changed(project) == ""
    for name, named in (("data/b.txt", "data/*.txt"), ("optional.txt", "optional.txt")):
        path = project.write(name, "1")
        assert changed(project) == named
        path.unlink()
    project.write("data/a.txt", "20")
    assert changed(project) == "data/a.txt"
    assert np.allclose(project.run()["y"], first["y"] + 10)
    project.calls()
    project.write("data/a.txt", "10")
    assert_frame_equal(project.run(), first)
    assert project.calls() == []


def test_a_program_on_the_path_counts_with_what_it_reads(project, monkeypatch, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bin")
    (folder / "offset").write_text("1")
    (folder / "sim").write_text(f'#!/bin/sh\necho "{{\\"y\\": $(($1 + $(cat {folder}/offset)))}}"\n')
    (folder / "sim").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    assert project.change(model={"command": ["sim", "{x}"]}).run()["y"].tolist() == list(range(1, 11))
    (folder / "offset").write_text("2")
    assert changed(project) == f"{folder}/offset"
    (folder / "offset").write_text("1")
    (folder / "sim").write_text("#!/bin/sh\n")
    assert changed(project) == "sim"


def test_a_package_run_with_python_m_counts(project, monkeypatch):
    project.write("growth/__init__.py", "FACTOR = 2")
    project.write("growth/__main__.py", "import sys, growth; print('y'); print(growth.FACTOR * int(sys.argv[1]))")
    monkeypatch.setenv("PYTHONPATH", str(project.folder))
    project.change(model={"command": ["python", "-m", "growth", "{x}"]}, parameters={"x": [3]})
    assert project.run()["y"].tolist() == [6]
    project.write("growth/__init__.py", "FACTOR = 5")
    assert changed(project) == "growth/__init__.py" and project.run()["y"].tolist() == [15]


def test_the_users_mpiexec_starts_the_model_and_its_owner_changes_no_fingerprint(
    project, monkeypatch, tmp_path_factory
):
    (launcher := tmp_path_factory.mktemp("site") / "mpiexec").write_text("#!/bin/sh\necho y; echo 42\n")
    launcher.chmod(0o755)
    monkeypatch.setenv("PATH", f"{os.environ['PATH'].partition(':')[0]}:{launcher.parent}:{os.environ['PATH']}")
    project.change(model={"command": ["mpiexec", "-n", "2", "echo", "{x}"]}, parameters={"x": [1]})
    assert project.run()["y"].tolist() == [42]
    before = project.workspace.fingerprint
    for name in ("getuid", "geteuid"):
        monkeypatch.setattr(os, name, lambda: launcher.stat().st_uid + 1)
    assert project.workspace.fingerprint == before


def test_a_library_counts_by_its_version(project, monkeypatch, tmp_path_factory):
    folder = tmp_path_factory.mktemp("env") / "site-packages"
    (folder / "rates-1.0.dist-info").mkdir(parents=True)
    (folder / "rates-1.0.dist-info" / "RECORD").write_text("rates.py,,\n")
    (folder / "rates.py").write_text("")
    monkeypatch.setenv("PYTHONPATH", str(folder))
    project.model("import rates, numpy").run()
    libraries = project.provenance()["libraries"]
    assert (libraries["rates"], libraries["numpy"]) == ("1.0", np.__version__) and "pyarrow" not in libraries
    (folder / "rates-1.0.dist-info").rename(folder / "rates-2.0.dist-info")
    assert changed(project) == "rates 1.0 to 2.0"


def test_runs_made_while_a_data_file_changes_are_not_stored(project):
    project.write("data.txt", "1")
    project.model("open('data.txt').read(); os.utime('data.txt', (0, 0)); os.truncate('data.txt', 0)")
    with pytest.raises(SwatheError, match=r"data\.txt, which changed"):
        project.run()
    assert not list(project.results.glob("study/store/*/runs/*/*.parquet"))


def test_accept_refuses_an_edit_that_changes_one_level(project):
    project.change(replicates=30).run()
    project.model("x += x == 7")
    status, said = project.swathe("accept")
    assert status == 2 and "'y' was 7." in said and changed(project) == "model.py"
    assert "--reason" in project.swathe("accept", "--runs", 0)[1]


@pytest.mark.parametrize("text", ["exp(x)", "log(x)", "log10(x)", "x ** 1.7"])
def test_derived_values_are_rounded_correctly_and_so_alike_on_any_processor(text):
    from decimal import Decimal

    exact = {"exp(x)": Decimal.exp, "log(x)": Decimal.ln, "log10(x)": Decimal.log10}
    function = exact.get(text, lambda x: x ** Decimal(1.7))  # noqa: RUF032
    x = np.random.default_rng(0).uniform(0.1, 9, 300)
    assert evaluate(parse(text), {"x": x}).tolist() == [float(function(Decimal(value))) for value in x]


def test_two_sources_of_one_name_both_count(tmp_path):
    files = [tmp_path / folder / "sim.py" for folder in ("one", "two")]
    for file in files:
        file.parent.mkdir()
        file.touch()
    assert list(with_imports(files, tmp_path / "study").values()) == files
