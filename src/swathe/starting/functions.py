"""A first study of a Python function, with a wrapper where it is not of the form `run(params, seed)`."""

import ast
import inspect
import os
from collections.abc import Mapping
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

from swathe.errors import SwatheError
from swathe.models.local_code import Target, is_installed
from swathe.models.python import simulator_of
from swathe.models.registry import read_model
from swathe.models.seeding import GENERATORS
from swathe.space.columns import RUN_COLUMNS
from swathe.starting.arguments import REQUIRED, Argument, Code, arguments_of
from swathe.starting.dict_keys import keys_read
from swathe.starting.draft import Draft
from swathe.starting.guesses import add_arguments, is_seed
from swathe.starting.trials import note_failure, try_out, users_code
from swathe.starting.wrappers import Wrapper, result_line, seed_expressions
from swathe.starting.yaml_text import Entry


def draft_for_function(function: Any, target: Target, entry: str, folder: Path) -> Draft:
    draft, arguments = Draft(entry), arguments_of(function)
    keys = keys_read(function, arguments[0]) if arguments else []
    bundle = "params" if arguments and _is_dict(arguments[0], Code(function), keys) else ""
    if arguments and is_dataclass(holder := _class_of(function, arguments[0])) and isinstance(holder, type):
        bundle, keys = f"source.{holder.__name__}(**params)", arguments_of(holder)
    rest = arguments[1:] if bundle else arguments
    if bundle == "params" and rest and rest[0].name in ("seed", "seeds") and _takes_two(function):
        _direct(draft, entry, rest, keys, folder)
    else:
        _wrapped(draft, function, target, folder, bundle, keys, rest)
    return draft


def _is_dict(first: Argument, code: Code, keys: list[Argument]) -> bool:
    """An attribute, as in `graph.nodes`, is no sign of one."""
    parents = (code.parents[use] for use in code.uses(first.name))
    by_attribute = any(isinstance(node, ast.Attribute) and not hasattr(dict, node.attr) for node in parents)
    may_be_dict = first.default is REQUIRED or isinstance(first.default, Mapping | None)
    return may_be_dict and not by_attribute and (bool(keys) or first.name in ("params", "parameters"))


def _class_of(function: Any, argument: Argument) -> Any:
    """The class that annotates it, if the function's module has that by name."""
    annotation = inspect.signature(function).parameters[argument.name].annotation
    return Code(function).namespace.get(getattr(annotation, "__name__", str(annotation)))


def _takes_two(function: Any) -> bool:
    try:
        inspect.signature(function).bind({}, 0)
    except TypeError:
        return False
    return True


def _direct(draft: Draft, entry: str, rest: list[Argument], keys: list[Argument], folder: Path) -> None:
    model = {"python": entry} | ({"batch": True} if rest[0].name == "seeds" else {})
    draft.model = {key: Entry(value) for key, value in model.items()}
    draft.notes += [f"'{each.name}' keeps its default, since swathe passes only params and seed." for each in rest[1:]]
    add_arguments(draft, keys)
    with users_code():
        simulate = read_model(model, {"folder": folder}).load()
    try_out(draft, simulate)


def _wrapped(
    draft: Draft, function: Any, target: Target, folder: Path, bundle: str, keys: list[Argument], rest: list[Argument]
) -> None:
    signature = inspect.signature(function).parameters
    seeds, others = list(filter(is_seed, rest)), [each for each in rest if not is_seed(each)]
    inner = list(filter(is_seed, keys)) if bundle and not seeds else []
    given = seed_expressions(seeds or inner, signature)
    if bundle:
        add_arguments(draft, [each for each in keys if each not in inner])
        draft.notes += [f"'{each.name}' is not passed on; to give it a value, edit the wrapper." for each in others]
        items = ", ".join(f"{name!r}: {given.pop(name)}" for name in list(given) if inner)
        call = [f"params | {{{items}}}".join(bundle.rsplit("params", 1)) if items else bundle]
    else:
        add_arguments(draft, others)
        by_place = [name for name, each in signature.items() if each.kind == each.POSITIONAL_ONLY]
        call = [given.pop(name, f"params.pop({name!r})") for name in by_place] + ["**params"]
    if any(each.kind == each.VAR_KEYWORD for each in signature.values()):
        draft.notes.append("The function takes further keywords, whose names it does not list; add those you need.")
    call += [f"{name}={code}" for name, code in given.items()]

    namespace = Code(function).namespace
    generators = {name: value for name, value in namespace.items() if isinstance(value, GENERATORS)}
    wrapper = Wrapper(target, folder, list(generators), f"source.{target.name}({', '.join(call)})")
    draft.model = {"python": Entry(f"{wrapper.file}:run", f"it calls {draft.source}")}
    if not is_installed(target.file) and target.file.parent != folder:
        draft.model["files"] = Entry([os.path.relpath(target.file, folder)], "so that an edit makes the runs again")

    def load(last_line: str) -> Any:
        draft.files[wrapper.file] = text = wrapper.text(last_line)
        names = {"__file__": str(folder / wrapper.file), "__name__": "wrapper"}
        with users_code():
            exec(compile(text, wrapper.file, "exec"), names)
        return names["run"]

    raw = load("return result")
    try:
        with users_code():
            result = raw(dict(draft.usual), 1)
    except SwatheError as error:
        load('return result if isinstance(result, dict) else {"result": result}')
        note_failure(draft, error)
        return
    if result is None:
        raise SwatheError(f"{draft.source} returns nothing; have it return its results, such as a dict of numbers.")
    run = load(result_line(result, Code(function), [*draft.usual, *RUN_COLUMNS]))
    try_out(draft, simulator_of(run, list(generators.values())))
