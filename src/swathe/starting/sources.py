"""From what follows `--from` to a first study."""

import ast
import inspect
import os
import re
import sys
from contextlib import chdir, suppress
from pathlib import Path

from swathe.errors import SwatheError
from swathe.files.contents import read_bytes
from swathe.models.local_code import Target
from swathe.netlogo.model_files import ENDINGS
from swathe.schema import at
from swathe.starting.draft import Draft
from swathe.starting.functions import draft_for_function
from swathe.starting.mesa_models import draft_for_mesa
from swathe.starting.netlogo_models import draft_for_netlogo
from swathe.starting.trials import PATIENCE, users_code

RUNS_A_MODEL = r"run|model|sim|simulate|simulation|(run|simulate)_\w+"
NO_MODEL = r"_\w*|main|(plot|test|print|show|draw|parse)(_\w+)?"


def draft_from(source: str, folder: Path) -> Draft:
    """Python code is tried out in the project's folder, where its runs will take place."""
    if source.lower().endswith(ENDINGS):
        return draft_for_netlogo(Path(source).expanduser(), folder)
    location, _, name = source.rpartition(":") if re.search(r":\w+$", source) else (source, "", "")
    if location.endswith(".py") and not Path(location).expanduser().is_file():
        raise SwatheError(f"{location} does not exist.")
    if not location.endswith(".py") and (Path(location).is_file() or not re.fullmatch(r"[\w.]+", location)):
        raise SwatheError(f"--from takes file.py, file.py:name, package.module:name or a NetLogo model, not {source}.")
    file = Target(f"{location}:{name or 'run'}", Path.cwd()).file
    with at(location):
        entry = f"{_from_project(location, file, folder)}:{name or _evident(file)}"
    target = Target(entry, folder)
    with chdir(folder):
        try:
            with users_code(3 * PATIENCE):
                model = target.load()
        except SwatheError as error:
            runs_as_script = str(error).startswith(("SystemExit", "it was stopped"))
            advice = '. Put what only a script needs under `if __name__ == "__main__":`.' * runs_as_script
            raise SwatheError(f"{location} cannot be used: {error}{advice}") from None
        if not inspect.isclass(model):
            draft = draft_for_function(model, target, entry, folder)
        elif "mesa" in sys.modules and issubclass(model, sys.modules["mesa"].Model):
            draft = draft_for_mesa(model, file, entry, folder)
        else:
            raise SwatheError(f"{source} is a class but no Mesa model; name a function that makes one run of it.")
    draft.require_parameter()
    return draft


def _from_project(location: str, file: Path, folder: Path) -> str:
    """The model stays where it is. A module keeps its name if the project can import it."""
    with suppress(SwatheError):
        if not location.endswith(".py") and Target(f"{location}:run", folder).file == file:
            return location
    return os.path.relpath(file, folder)


def _evident(file: Path) -> str:
    try:
        tree = ast.parse(read_bytes(file))
    except SyntaxError as error:
        raise SwatheError(f"line {error.lineno}: {error.msg}.") from None
    classes: list[str] = []
    for node in tree.body:
        bases = [ast.unparse(base).partition("[")[0] for base in node.bases] if isinstance(node, ast.ClassDef) else []
        if isinstance(node, ast.ClassDef) and {"Model", "mesa.Model", "mesa.model.Model", *classes} & set(bases):
            classes.append(node.name)
    functions = [n for n in tree.body if isinstance(n, ast.FunctionDef) and not re.fullmatch(NO_MODEL, n.name)]
    called = {n.id for f in functions for n in ast.walk(f) if isinstance(n, ast.Name) and n.id != f.name}
    names = [function.name for function in functions]
    outermost = [name for name in names if name not in called]
    direct = [f.name for f in functions if [argument.arg for argument in f.args.args] == ["params", "seed"]]
    likely = [name for name in names if re.fullmatch(RUNS_A_MODEL, name)]
    candidates = (
        [name for name in direct if name == "run"]
        or classes
        or direct
        or [name for name in likely if name in outermost]
        or likely
        or outermost
    )
    if not candidates:
        raise SwatheError("it defines no Mesa model and no function that makes a run; name one after a colon.")
    if len(candidates) > 1:
        raise SwatheError(f"{' or '.join(candidates)} could be the model; name one, as in {file.name}:{candidates[0]}.")
    return candidates[0]
