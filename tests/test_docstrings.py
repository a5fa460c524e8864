"""Every public name has an example, and all examples run."""

import doctest
import importlib
from pathlib import Path

import pytest

import swathe

PACKAGE = Path(swathe.__file__).parent
WITH_EXAMPLES = sorted(
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
    for path in PACKAGE.rglob("*.py")
    if ">>> " in path.read_text()
)


@pytest.mark.parametrize("name", [name for name in swathe.__all__ if not name.isupper()])
def test_a_public_name_has_an_example(name):
    assert ">>> " in getattr(swathe, name).__doc__


@pytest.mark.slow
@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_the_examples_run(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(importlib.import_module(module), optionflags=doctest.NORMALIZE_WHITESPACE)
    assert attempted and not failed
