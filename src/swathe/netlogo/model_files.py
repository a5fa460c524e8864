"""NetLogo's model files: the sections of text of versions 5 and 6, and the XML of version 7."""

import re
from pathlib import Path
from typing import Any

from lxml import etree

from swathe.errors import SwatheError
from swathe.files.contents import read_text
from swathe.netlogo.language import STRING, constants_in, number_in, one_line, unescape
from swathe.netlogo.model import Button, Display, Experiment, Input, NetLogoModel
from swathe.schema import at

ENDINGS = (".nlogo", ".nlogox", ".nlogo3d", ".nlogox3d")
SEPARATOR, INTERFACE, EXPERIMENTS = "@#$#@#$#@", 1, 7
COMMANDS = ("preExperiment", "setup", "go", "postRun", "final", "postExperiment", "exitCondition")


def read_model_file(path: Path) -> NetLogoModel:
    """Its code includes that of the files under `__includes`."""
    with at(path):
        text, is_3d = read_text(path), path.suffix.lower().endswith("3d")
        model = _from_xml(text, is_3d) if text.lstrip().startswith("<") else _from_sections(text, is_3d)
        model.code += _included(model.code, path.parent, set())
    return model


def _included(code: str, folder: Path, seen: set[Path]) -> str:
    listed = re.search(rf"(?i)(?<!\S)__includes ?\[((?: ?{STRING})*) ?\]", one_line(code))
    added = ""
    for name in map(str, constants_in(listed[1]) if listed else ()):
        if (file := (folder / name).resolve()) not in seen:
            seen.add(file)
            with at(f"its included file {name}"):
                text = read_text(file)
            added += f"\n{text}{_included(text, file.parent, seen)}"
    return added


def _number(text: str) -> int | float:
    if (number := number_in(text)) is None:
        raise ValueError(text)
    return number


def _parsed(text: str) -> Any:
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, huge_tree=True, encoding="utf-8")
    try:
        return etree.fromstring(text.strip().encode(), parser)
    except etree.XMLSyntaxError as error:
        raise SwatheError(f"its XML is not valid: {error.msg}.") from None


def _experiments(root: Any) -> list[Experiment]:
    experiments = []
    for element in root.iter("experiment"):
        limits = [element.get("timeLimit"), *element.xpath("timeLimit/@steps | timeLimit/@ticks")]
        experiments.append(
            Experiment(
                element.get("name", ""),
                {tag: code for tag in COMMANDS if one_line(code := element.findtext(tag, ""))},
                int(number_in(next(filter(None, limits), "")) or 0),
                [metric.text for metric in element.iter("metric") if one_line(metric.text or "")],
                list(dict.fromkeys(map(str, element.xpath(".//@variable")))),
            )
        )
    return experiments


def _from_sections(text: str, is_3d: bool) -> NetLogoModel:
    sections = re.split(rf"(?m)^{re.escape(SEPARATOR)}.*\n?", text)
    if len(sections) <= INTERFACE + 1:
        raise SwatheError("this is no NetLogo model, or it is cut short; open it in NetLogo and save it again.")
    model = NetLogoModel(6, is_3d, sections[0])
    line = sections[0].count("\n") + 2
    for block in re.finditer(r"(?:.+\n)+", sections[INTERFACE]):
        try:
            _add_lines(model, block[0].removesuffix("\n").split("\n"))
        except (ValueError, IndexError):
            line += sections[INTERFACE].count("\n", 0, block.start())
            raise SwatheError(f"line {line}: this widget cannot be read; save the model again in NetLogo.") from None
    if len(sections) > EXPERIMENTS and sections[EXPERIMENTS].strip():
        model.experiments = _experiments(_parsed(sections[EXPERIMENTS]))
    return model


def _add_lines(model: NetLogoModel, lines: list[str]) -> None:
    """A widget has its kind, four lines for its place, and then a line for each property."""
    fields = ["" if line == "NIL" else line for line in lines[5:]]
    match lines[0].strip():
        case "SLIDER" if fields[1]:
            unit = fields[7] if len(fields) > 7 else ""
            model.inputs.append(
                Input(fields[1], "slider", _number(fields[4]), limits=(fields[2], fields[3], fields[5]), unit=unit)
            )
        case "SWITCH" if fields[1]:
            model.inputs.append(Input(fields[1], "switch", _number(fields[2]) == 0))  # 0 is on.
        case "CHOOSER" if fields[1]:
            choices = constants_in(fields[2])
            model.inputs.append(Input(fields[1], "chooser", choices[int(fields[3])], choices))
        case "INPUTBOX" if fields[0]:
            value = _number(fields[1]) if fields[4].strip() in ("Number", "Color") else unescape(fields[1])
            model.inputs.append(Input(fields[0], "input box", value))
        case "BUTTON":
            model.buttons.append(Button(unescape(fields[1]), fields[2] == "T", fields[5].lower()))
        case "MONITOR":
            model.monitors.append(Display(fields[0], unescape(fields[1])))
        case "PLOT" if "PENS" in fields:
            for pen in fields[fields.index("PENS") + 1 :]:
                name, *code = (unescape(text[1:-1]) for text in re.findall(STRING, pen))
                model.pens.append(_pen(fields[0], name, code[-1] if code else ""))
        case "GRAPHICS-WINDOW":
            model.world = [int(line) for line in (*fields[12:16], *fields[9:11])]
            model.world += [int(line) for line in (*fields[16:18], fields[18])] if model.is_3d else []


def _pen(plot: str, name: str, code: str) -> Display:
    return Display(plot if re.fullmatch(r"default|pen[- ]?\d*|", name) else name, code)


def _from_xml(text: str, is_3d: bool) -> NetLogoModel:
    root = _parsed(text)
    if root.tag != "model" or root.find("widgets") is None:
        raise SwatheError("this is no NetLogo model: it has no widgets.")
    model = NetLogoModel(7, is_3d, root.findtext("code", ""), experiments=_experiments(root))
    for element in root.find("widgets"):
        try:
            _add_element(model, element)
        except (ValueError, LookupError):
            raise SwatheError(
                f"line {element.sourceline}: this widget cannot be read; save the model again in NetLogo."
            ) from None
    return model


def _add_element(model: NetLogoModel, element: Any) -> None:
    attributes, name, text = element.attrib, element.get("variable"), element.text or ""
    match element.tag:
        case "slider" if name:
            limits, unit = (attributes["min"], attributes["max"], attributes["step"]), attributes.get("units", "")
            model.inputs.append(Input(name, "slider", _number(attributes["default"]), limits=limits, unit=unit))
        case "switch" if name:
            model.inputs.append(Input(name, "switch", attributes["on"].lower() == "true"))
        case "chooser" if name:
            choices = tuple(
                choice.attrib["value"]
                if choice.get("type") == "string"
                else constants_in(choice.get("value") or choice.text or "")[0]
                for choice in element.iter("choice")
            )
            model.inputs.append(Input(name, "chooser", choices[int(attributes["current"])], choices))
        case "input" if name:
            model.inputs.append(
                Input(name, "input box", _number(text) if attributes["type"] in ("number", "color") else text)
            )
        case "button":
            model.buttons.append(Button(text, attributes["forever"] == "true", attributes["kind"].lower()))
        case "monitor":
            model.monitors.append(Display(attributes.get("display", ""), text))
        case "plot":
            for pen in element.iter("pen"):
                model.pens.append(
                    _pen(attributes.get("display", ""), pen.get("display", ""), pen.findtext("update", ""))
                )
        case "view" | "view3d":
            for axes in ("xy", "z")[: 1 + model.is_3d]:
                model.world += [int(attributes[f"{end}P{axis}cor"]) for axis in axes for end in ("min", "max")]
                model.world += [int(attributes[f"wrappingAllowed{axis.upper()}"] == "true") for axis in axes]
