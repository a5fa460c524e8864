"""The text of a `run(params, seed)` that calls an ordinary function."""

import ast
import inspect
import json
import keyword
import os
import random
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from swathe.models.local_code import Target, import_root, is_installed
from swathe.starting.arguments import REQUIRED, Argument, Code

LIBRARIES = {"dataclasses": "import dataclasses", "importlib": "import importlib", "random": "import random"}
LIBRARIES |= {"sys": "import sys", "Path": "from pathlib import Path", "np": "\nimport numpy as np"}


@dataclass
class Wrapper:
    target: Target
    folder: Path
    generators: list[str]  # Those at the top of the function's module.
    call: str

    @property
    def _root(self) -> Path:
        return import_root(self.target.file)

    @property
    def file(self) -> str:
        """It must hide no module of the user's."""
        near = {self.folder, self._root, self.target.file.parent}
        is_in_use = any((folder / name).exists() for folder in near for name in ("model.py", "model"))
        return "swathe_model.py" if is_in_use else "model.py"

    def text(self, last_line: str) -> str:
        file, by_path = self.target.file, self.target.location.endswith(".py")
        parts = [part for part in file.with_suffix("").relative_to(self._root).parts if part != "__init__"]
        parts = parts if by_path else self.target.location.split(".")
        lines = []
        if by_path and not is_installed(file):
            homes = dict.fromkeys(os.path.relpath(home, self.folder) for home in (self._root, file.parent))
            lines += [f"sys.path.insert(0, str(Path(__file__).parent / {_text(h)}))" for h in homes if h != "."]
        module = ".".join(parts)
        is_plain = all(part.isidentifier() and not keyword.iskeyword(part) for part in parts)
        lines.append(f"import {module} as source" if is_plain else f"source = importlib.import_module({_text(module)})")
        if self.generators:
            lines += ["", "# swathe seeds the generators that it finds at the top of this file."]
            lines += [f"generator_{name} = source.{name}" for name in self.generators]
        lines += ["", "", "def run(params, seed):", f"    result = {self.call}", f"    {last_line}"]
        body = "\n".join(lines)
        imports = [line for name, line in LIBRARIES.items() if re.search(rf"(?<![\w.]){name}[.(]", body)]
        heading = f'"""Calls {self.target.name} for swathe, which takes a dict of numbers, text and series."""'
        return "\n\n".join(filter(None, [heading, "\n".join(imports).strip(), body])) + "\n"


def _text(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def seed_expressions(seeds: list[Argument], signature: Mapping[str, inspect.Parameter]) -> dict[str, str]:
    """What each argument such as `seed` or `rng` is given. Each further one gets a stream of its own."""
    if any(re.fullmatch("(random_?)?seed", each.name.lower()) for each in seeds):
        # An optional generator would be a second way to give that seed.
        seeds = [each for each in seeds if "seed" in each.name.lower() or each.default is REQUIRED]
    annotations = {name: parameter.annotation for name, parameter in signature.items()}
    return {each.name: _seed_expression(each, annotations.get(each.name), n) for n, each in enumerate(seeds)}


def _seed_expression(argument: Argument, annotation: Any, number: int) -> str:
    seed = f"(seed + {number * 1_000_003}) % 2**31" if number else "seed"
    kind = f"{annotation} {type(argument.default)}"
    if "RandomState" in kind:
        return f"np.random.RandomState({seed})"
    if isinstance(argument.default, random.Random) or re.search(r"\bRandom\b", kind):
        return f"random.Random({seed})"
    wants_generator = "Generator" in kind or (argument.name in ("rng", "generator") and argument.kind is not int)
    return f"np.random.default_rng({seed})" if wants_generator else seed


def result_line(result: Any, code: Code, reserved: Collection[str]) -> str:
    """The statement that turns a result such as this one into a dict."""
    if isinstance(result, Mapping):
        return "return result"
    if isinstance(result, pd.DataFrame):
        return "return dict(result)  # A column's last value is an output, or each of its values if rows have names."
    if hasattr(result, "_asdict"):
        return "return result._asdict()"
    if is_dataclass(result):
        return "return dataclasses.asdict(result)"
    returned = code.returned()
    is_sequence = isinstance(result, tuple | list) or (isinstance(result, np.ndarray) and result.ndim > 0)
    listings = [items for items in map(_items_of, returned) if items and is_sequence and len(items) == len(result)]
    if isinstance(result, tuple) or listings:  # A list that is spelt out, as in `return [peak, total]`, is no series.
        names = [_name_of([items[place] for items in listings], reserved) for place in range(len(result))]
        names = [n if n and names.count(n) == 1 else f"result_{place}" for place, n in enumerate(names, 1)]
        return f"return dict(zip([{', '.join(map(_text, names))}], result, strict=True))"
    if hasattr(result, "__dict__") and not isinstance(result, pd.Series | np.ndarray):
        return 'return {name: value for name, value in vars(result).items() if not name.startswith("_")}'
    return f"return {{{_text(_name_of(returned, reserved) or 'result')}: result}}"


def _items_of(node: ast.expr) -> list[ast.expr]:
    match node:
        case ast.Tuple(elts=items) | ast.List(elts=items) if not any(isinstance(item, ast.Starred) for item in items):
            return items
        case ast.Call(func=ast.Attribute(attr="array" | "asarray"), args=[listing, *_]):
            return _items_of(listing)
    return []


def _name_of(nodes: list[ast.expr], reserved: Collection[str]) -> str:
    """The variable that all these return statements give, apart from any constant such as an early `return 0`."""
    texts = {ast.unparse(node) for node in nodes if not isinstance(node, ast.Constant)}
    name = texts.pop() if len(texts) == 1 else ""
    return (f"final_{name}" if name in reserved else name) if name.isidentifier() else ""
