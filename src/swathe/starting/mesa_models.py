"""A first study of a Mesa model."""

import ast
import inspect
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from swathe.models.lookups import parse_files
from swathe.models.mesa import scenario_class
from swathe.models.registry import read_model
from swathe.starting.arguments import REQUIRED, VARIADIC, Argument, Code, annotated, arguments_of
from swathe.starting.draft import FIRST_CAMPAIGN, Draft
from swathe.starting.guesses import add_arguments
from swathe.starting.trials import try_out, users_code
from swathe.starting.yaml_text import Entry

SUPPLIED = ("seed", "rng", "simulator", "scenario")
TRIAL_STEPS, LONGER = 10, (20, 50, 100)


def draft_for_mesa(model_class: Any, file: Path, entry: str, folder: Path) -> Draft:
    draft, arguments = Draft(entry), {argument.name: argument for argument in _arguments(model_class)}
    for name, control in _controls([file, file.with_name("app.py")]):
        if name in arguments:
            _learn(arguments[name], control)
    add_arguments(draft, [argument for name, argument in arguments.items() if name not in SUPPLIED])
    with users_code():
        simulate = read_model({"mesa": entry, "steps": TRIAL_STEPS}, {"folder": folder}).load()
    try_out(draft, simulate)
    draft.require_parameter()
    steps = LONGER[-1]
    if draft.seconds is not None:
        each = draft.seconds / TRIAL_STEPS
        affordable = FIRST_CAMPAIGN / (each * draft.settings * draft.runs_each)
        steps = max([TRIAL_STEPS, *(count for count in LONGER if count <= affordable)])
        draft.seconds = each * steps
    why = "" if steps == LONGER[-1] else ", kept low so that the first campaign is short"
    draft.model = {"mesa": Entry(entry), "steps": Entry(steps, f"a guess{why}; the outputs are those of the last step")}
    return draft


def _arguments(model_class: Any) -> Iterator[Argument]:
    """Its own, those of the parents that it passes `**kwargs` to, and its scenario's."""
    names: set[str] = set()
    for parent in model_class.__mro__:
        if parent.__module__ in ("mesa.model", "builtins", "typing") or "__init__" not in vars(parent):
            continue
        added = [argument for argument in arguments_of(parent.__init__, Code(parent))[1:] if argument.name not in names]
        # The subclass may give a parent's required argument itself.
        yield from (argument for argument in added if not names or argument.default is not REQUIRED)
        names |= {"self", *(argument.name for argument in added)}
        if all(each.kind != VARIADIC[1] for each in inspect.signature(parent.__init__).parameters.values()):
            break
    if "scenario" in inspect.signature(model_class.__init__).parameters and (scenario := scenario_class(model_class)):
        defaults = getattr(scenario, "_scenario_defaults", {})
        for parent in (parent for parent in scenario.__mro__ if not parent.__module__.startswith("mesa.experimental")):
            for name, annotation in inspect.get_annotations(parent).items():
                yield annotated(name, defaults.get(name, getattr(scenario, name, REQUIRED)), annotation)


def _controls(files: list[Path]) -> Iterator[tuple[str, dict[str, Any]]]:
    """The `model_params` of a visualisation, read without running it."""
    for tree in parse_files(filter(Path.is_file, files)).values():
        for node in tree.body:
            match node:
                case ast.Assign(targets=[ast.Name(id="model_params")], value=ast.Dict(keys=keys, values=values)):
                    for key, value in zip(keys, values, strict=True):
                        with suppress(ValueError):  # It is computed.
                            if isinstance(key, ast.Constant):
                                yield str(key.value), _control(value)


def _control(node: ast.expr) -> dict[str, Any]:
    if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("Slider"):
        parts = dict(zip(("label", "value", "min", "max"), node.args, strict=False))
        parts |= {str(keyword.arg): keyword.value for keyword in node.keywords}
        return {key: ast.literal_eval(parts[key]) for key in ("value", "min", "max") if key in parts}
    return given if isinstance(given := ast.literal_eval(node), dict) else {"value": given}


def _learn(argument: Argument, control: dict[str, Any]) -> None:
    if argument.default is REQUIRED:
        argument.default = control.get("value", REQUIRED)
    if all(isinstance(control.get(end), int | float) for end in ("min", "max")) and control["min"] < control["max"]:
        argument.limits = control["min"], control["max"]
    if isinstance(levels := control.get("values"), list) and all(
        isinstance(each, str | int | float) for each in levels
    ):
        argument.levels = tuple(levels)
