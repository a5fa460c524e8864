import random
import re

import numpy as np
import pytest
from projects import CHECKOUT

from swathe import SwatheError
from swathe.calibration.options import CalibrationOptions, Noise
from swathe.design.kinds import KINDS
from swathe.models.networks.fault import Fault
from swathe.models.networks.model import NetworkModel
from swathe.models.registry import ADAPTERS
from swathe.models.series import Reduction, SeriesOptions
from swathe.prediction.options import OutcomeOptions, PredictionOptions
from swathe.scenarios.options import ScenarioOptions
from swathe.sensitivity.options import SensitivityOptions
from swathe.space.expressions import evaluate, parse
from swathe.space.parameters import Range
from swathe.study.loading import load_study
from swathe.study.schema import Execution, StudyFile
from swathe.verification.options import CompareOptions, DetectorOptions
from swathe.workflow.config import Slurm, read_config

HEATBUGS = {"model": "heatbugs", "parameters": {"diffusion_rate": [0, 1], "bug_count": [1, 2]}}
MISTAKES = [
    ({"replicate": 2}, "unknown key 'replicate'. Did you mean 'replicates'"),
    ({"model": "heatbug"}, "model: there is no built-in model 'heatbug'. Did you mean 'heatbugs'"),
    ({"parameters": {"difusion_rate": [0, 1]}}, "parameters.difusion_rate: .* Did you mean 'diffusion_rate'"),
    ({"parameters": {"diffusion_rate": [0, 2]}}, "parameters.diffusion_rate: 2 is outside the model's range"),
    ({"parameters": {"bug_count": [1, 2.5]}}, "not a whole number.*step: 1"),
    ({"parameters": {"diffusion_rate": {"min": 0, "mx": 1}}}, "Did you mean 'max'"),
    ({"constraints": ["bug_count > 5"]}, 'no setting can meet "bug_count > 5"'),
    ({"constraints": ["bug_cont > 1"]}, "Did you mean 'bug_count'"),
    ({"constraints": ["__import__('os').getpid()"]}, "unknown function|cannot read"),
    ({"designs": {"a": {"kind": "sobel", "size": 5}}}, "designs.a: unknown kind 'sobel'. Did you mean 'sobol'"),
    ({"designs": {"a": {"kind": "sobol", "size": 10**9}}}, "1,000,000,000 rows, and the limit"),
    ({"designs": {"a": {"kind": "covering", "exclude": "b"}}}, "there is no design 'b'"),
    ({"designs": {"a": {"kind": "covering", "strength": 3}}}, "strength 3 is not possible"),
    ({"fixed": {"bug_count": 3}}, "also a parameter"),
    ({"prediction": {"outcomes": {"o": "avg_finl"}}}, "outcomes.o.value: .* Did you mean 'avg_final'"),
    ({"model": {"python": "modle.py:run"}}, "Did you mean 'model.py'"),
    ({"model": {"python": "model.py:run"}, "parameters": {"seed": [1, 2]}}, "'seed' has the name of a column"),
    ({"model": {"command": ["python", "{bug_cont}"]}}, "Did you mean 'bug_count'"),
]


@pytest.mark.parametrize(("keys", "message"), MISTAKES)
def test_a_mistake_gets_one_message_with_file_key_and_fix(project, keys, message):
    with pytest.raises(SwatheError, match=f"study.yaml: .*({message})"):
        load_study(project.change(**HEATBUGS | keys).path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nseed: 2", "line 2: .*duplicate key"),
        ("a:\n\tb: 1", "line 2: .*tabs"),
        ("", "expected keys"),
        ("seed: 1\nn: [500, 1,000]", "line 2: a comma always divides"),
        ("day: 2020-13-01", "put it in quotes"),
    ],
)
def test_bad_yaml_is_explained(project, text, message):
    with pytest.raises(SwatheError, match=message):
        load_study(project.write("study.yaml", text))


def test_two_studies_cannot_share_a_folder():
    with pytest.raises(SwatheError, match="two files are named 's'"):
        read_config({"studies": ["a/s.yaml", "b/s.yaml"]}).workspaces()


@pytest.mark.parametrize(
    "path", [*CHECKOUT.glob("config/*-*.yaml"), *CHECKOUT.glob("examples/*/*.yaml")], ids=lambda p: p.stem
)
def test_shipped_studies_are_valid(path):
    options = load_study(path).options
    assert options.designs or options.calibration


def test_random_expressions_mean_what_they_do_in_python():
    generator = random.Random(0)

    def number(depth):
        if depth == 0:
            return generator.choice(["a", "b", "1", "3"])
        forms = ["{} + {}", "{} - {}", "{} * {}", "({} - {})", "-{}", "min({}, {})", "abs({})", "{} % 3", "{} // 2"]
        return generator.choice(forms).format(number(depth - 1), number(depth - 1))

    def condition(depth):
        if depth == 0:
            forms = ["{} < {}", "{} == {}", "{} != {}", "{} <= {} < 4", "{} in [0, 1, {}]", "{} not in [{}, 2]"]
            return generator.choice(forms).format(number(2), number(1))
        forms = ["{} and {}", "{} or {}", "not {}", "({} or {})"]
        return generator.choice(forms).format(condition(depth - 1), condition(depth - 1))

    a, b = np.indices((7, 7)).reshape(2, -1) - 3
    for text in (condition(2) for _ in range(200)):
        expected = [eval(text, {"a": x, "b": y}) for x, y in zip(a.tolist(), b.tolist(), strict=True)]
        assert np.broadcast_to(evaluate(parse(text), {"a": a, "b": b}), 49).tolist() == expected, text


def test_comparisons_use_decimal_arithmetic():
    assert evaluate(parse("a + 0.2 <= 0.3"), {"a": np.array([0.1, 0.1000001])}).tolist() == [True, False]


@pytest.mark.parametrize(
    ("page", "sections"),
    [
        ("study", [StudyFile, Execution, Range, *KINDS.values()]),
        ("models", [*ADAPTERS.values(), SeriesOptions, Reduction]),
        ("prediction", [PredictionOptions, OutcomeOptions]),
        ("sensitivity", [SensitivityOptions]),
        ("scenarios", [ScenarioOptions]),
        ("calibration", [CalibrationOptions, Noise]),
        ("clusters", [Slurm]),
        ("networks", [Fault, NetworkModel]),
        ("detector", [DetectorOptions]),
        ("verification", [CompareOptions]),
    ],
)
def test_the_docs_name_every_key(page, sections):
    text = (CHECKOUT / "docs" / f"{page}.md").read_text()
    keys = {key for section in sections for key in section.model_fields}
    assert [key for key in keys if not re.search(rf"[`.]{key}`|\b{key}:", text)] == []
