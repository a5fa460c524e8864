"""A first study of a NetLogo model, and the netlogo.yaml that goes with it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from swathe.errors import SwatheError
from swathe.netlogo.language import as_level, constant, number_in, one_line, tokens
from swathe.netlogo.model import Button, Input, NetLogoModel
from swathe.netlogo.model_files import read_model_file
from swathe.netlogo.protocol import MODEL_ENTRY, PROTOCOL_FILE, TABLES
from swathe.netlogo.seeding import seeding_warnings, seeds_set
from swathe.run_tables.roles import words
from swathe.space.columns import RUN_COLUMNS
from swathe.space.parameters import read_parameter
from swathe.starting.draft import Draft
from swathe.starting.guesses import is_about_display
from swathe.starting.yaml_text import Entry, comment_lines, entry_lines

STEPS = 100
NEEDS_A_PERSON = r"user-(input|message|one-of|yes-or-no\?|file|new-file|directory)|mouse-down\?|hubnet-reset"


def draft_for_netlogo(path: Path, folder: Path) -> Draft:
    model, relative = read_model_file(path), os.path.relpath(path.resolve(), folder)
    draft = Draft(relative, {key: Entry(value) for key, value in MODEL_ENTRY.items()}, replicates=4)
    draft.model["python"] = Entry(MODEL_ENTRY["python"], "looks each run up in the tables that NetLogo writes")
    commands = _commands(draft, model)
    setup = commands["setup"].value
    seeds = [each.name for each in model.inputs if each.name.lower() in seeds_set(model, setup)]
    for each in model.inputs:
        if each.is_bulky:
            draft.notes.append(f"The input box '{each.name}' holds a long text, which stays as the model has it.")
        elif each.name not in seeds:
            draft.add(each.name, as_level(each.value), *_values(each))
    draft.require_parameter()
    entries: dict[str, Entry | dict[str, Entry]] = {
        "model": Entry(relative),
        **commands,
        "every_step": Entry(False, "true measures each step, for series; false only the last"),
        "seed_inputs": Entry(seeds, "the code seeds itself from these, so they get swathe's seed") if seeds else {},
        "reporters": _reporters(draft, model),
    }
    draft.notes += seeding_warnings(model, setup, seeds)
    if asks := sorted({word for word in tokens(model.code) if re.fullmatch(NEEDS_A_PERSON, word)}):
        draft.notes.append(f"The code uses {', '.join(asks)}, which no person will answer during an experiment.")
    heading = comment_lines(["How NetLogo makes a run of the study, and what it measures."])
    draft.files = {PROTOCOL_FILE: "\n".join([*heading, *entry_lines(entries)]) + "\n", f"{TABLES}/.gitkeep": ""}
    return draft


def _values(each: Input) -> tuple[Any, str]:
    """Those to vary it over, if any, and a comment."""
    saved = f"saved as {constant(each.value)}"
    if each.kind == "input box":
        return None, "an input box, which has no range"
    if is_about_display(each.name):
        return None, f"a {each.kind} that seems to change only the display"
    if each.kind != "slider":
        levels = list(dict.fromkeys(map(as_level, each.choices))) if each.kind == "chooser" else [False, True]
        if len(levels) > 1 and len(levels) >= len(set(map(constant, each.choices))) and _is_parameter(levels):
            return levels, f"a {each.kind}, {saved}"
        return None, f"a chooser whose choices make no levels: {' '.join(map(constant, each.choices))}"
    low, high, step = map(number_in, each.limits)
    if low is None or high is None or low >= high:
        return None, f"a slider from {each.limits[0]} to {each.limits[1]}; to vary it, give it numbers under parameters"
    values: dict[str, Any] = {"min": low, "max": high}
    if step and 0 < step <= high - low and _is_parameter(values | {"step": step}):
        values["step"] = step
    without = "" if "step" in values else f", without its step {each.limits[2]}"
    return values | ({"unit": each.unit} if each.unit else {}), f"a guess: the slider's whole range{without}; {saved}"


def _is_parameter(values: Any) -> bool:
    try:
        read_parameter(values)
    except SwatheError:
        return False
    return True


def _commands(draft: Draft, model: NetLogoModel) -> dict[str, Entry]:
    """Those of the model's first experiment, and else of its buttons."""
    entries = {key: _from_buttons(draft, model, key) for key in ("setup", "go") if not _has(model, key)}
    entries["steps"] = Entry(STEPS, "a guess: the most steps that a run may take")
    for experiment in model.experiments[:1]:
        origin, keys = f"from the experiment {experiment.name}", {"setup": "setup", "go": "go", "exitCondition": "stop"}
        entries |= {
            keys[tag]: Entry(one_line(code), origin) for tag, code in experiment.commands.items() if tag in keys
        }
        entries |= {"steps": Entry(experiment.steps, origin)} if experiment.steps > 0 else {}
        unused = [f"{tag} commands" for tag in experiment.commands if tag not in keys]
        unused += ["values of the variables"] * bool(experiment.variables)
        if unused:
            draft.notes.append(f"Of the experiment '{experiment.name}', the {' and '.join(unused)} are not used.")
    if others := [repr(experiment.name) for experiment in model.experiments[1:]]:
        draft.notes.append(f"Only the reporters are taken from the further experiments: {', '.join(others)}.")
    return {key: entries[key] for key in ("setup", "go", "stop", "steps") if key in entries}


def _has(model: NetLogoModel, key: str) -> bool:
    return any(key in experiment.commands for experiment in model.experiments[:1])


def _from_buttons(draft: Draft, model: NetLogoModel, key: str) -> Entry:
    buttons = {_as_observer(button): button for button in model.buttons if one_line(button.code)}
    code = tokens(model.code)
    is_defined = any(code[n : n + 2] == ["to", key] and code[n + 2 : n + 3] != ["["] for n in range(len(code)))
    if key in map(str.lower, buttons):
        return Entry(key)
    fitting = [text for text, button in buttons.items() if button.forever == (key == "go")]
    named = [text for text in fitting if re.search(rf"(?i)(?<![a-z]){key}(?![a-z])", text)]
    if candidates := named or ([] if is_defined else fitting):
        others = f"; others are {', '.join(candidates[1:])}" if candidates[1:] else ""
        return Entry(candidates[0], f"a guess from the buttons{others}")
    if not is_defined:
        draft.notes.append(f"The model has no evident {key} commands; give them in {PROTOCOL_FILE}.")
    return Entry(key, "a guess: no button calls it")


def _as_observer(button: Button) -> str:
    agents = {"turtle": "turtles", "patch": "patches", "link": "links"}.get(button.agents)
    return f"ask {agents} [ {one_line(button.code)} ]" if agents else one_line(button.code)


def _suggested(draft: Draft, model: NetLogoModel) -> Iterator[tuple[str, str, str]]:
    """Each reporter with its title, and where it is from."""
    for title, code in model.monitors:
        yield title, one_line(code), "a monitor"
    for experiment in model.experiments:
        yield from (("", one_line(code), f"the experiment {experiment.name}") for code in experiment.reporters)
    unused = []
    for title, code in model.pens:
        if reporter := _plotted(one_line(code)):
            yield title, reporter, "a plot"
        else:
            unused.append(repr(title))
    if unused:
        draft.notes.append(f"These plots' pens give no output, as they plot no single reporter: {', '.join(unused)}.")


def _plotted(code: str) -> str:
    """The value in `plot value` or `plotxy ticks value`, which may stand under a condition."""
    guarded = re.fullmatch(r"(?i)if .*?\[ ?(plot.*?) ?\]", code)
    match = re.fullmatch(r"(?i)(?:plot|plotxy ticks)(?: |(?=[(\[]))(.+)", guarded[1] if guarded else code)
    depth = 0
    for word in tokens(match[1]) if match else ():
        depth += (word == "[") - (word == "]")
        if depth < 0 or re.fullmatch(r"(set-)?plot.*|set|let|if|ifelse|ask|stop|histogram", word):
            return ""
    return match[1] if match else ""


def _reporters(draft: Draft, model: NetLogoModel) -> dict[str, Entry]:
    reporters: dict[str, Entry] = {}
    used_names = {*RUN_COLUMNS, *(words(each.name) for each in model.inputs)}
    seen = {(), *((each.name.lower(),) for each in model.inputs)}  # An input has a column already.
    for title, code, origin in _suggested(draft, model):
        if ";" in code:
            draft.notes.append(f"The reporter {code} is left out, since NetLogo 7 would cut it at the semicolon.")
        elif (spelt := tuple(tokens(code))) not in seen:
            seen.add(spelt)
            label = code if len(spelt) == 1 or not words(title) else title
            stem = words(label.replace("%", " percent ").replace("#", " number "))[:40].strip("_") or "output"
            stem = stem if stem.isidentifier() else f"output_{stem}"
            name = next(name for n in range(1, 2**31) if (name := f"{stem}_{n}" if n > 1 else stem) not in used_names)
            used_names.add(name)
            reporters[name] = Entry(code, f"from {origin}")
    if not reporters:
        draft.notes.append(f"No monitor, plot or experiment suggests an output; name your own in {PROTOCOL_FILE}.")
    return reporters or {"turtle_count": Entry("count turtles", "a guess")}
