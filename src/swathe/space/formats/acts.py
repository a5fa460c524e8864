"""ACTS models, as text with [Sections] or as XML."""

import csv
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from lark import Lark, Token
from lxml import etree

from swathe.errors import SwatheError, counted, suggest
from swathe.schema import at
from swathe.space.expressions import Call, CommonRules, Expression, Name, Scalar
from swathe.space.formats.common import build, number_in, parse_lines, single_negative
from swathe.space.parameters import Levels, as_text
from swathe.space.region import Constraint, Space, check_condition

log = logging.getLogger(__name__)

GRAMMAR = r"""
?start: implication ";"?
?implication: disjunction ("=>" implication)?
?disjunction: conjunction ("||" conjunction)*
?conjunction: negation ("&&" negation)*
?negation: "!" negation -> negated | comparison
?comparison: sum (RELATION sum)?
?sum: product | sum (PLUS | MINUS) product -> binary
?product: atom | product TIMES atom -> binary
?atom: NUMBER -> number | MINUS atom -> negative | TEXT -> text | NAME -> name | "(" implication ")"
RELATION: /<=|>=|==|!=|<|>|=(?!>)/
PLUS: "+"
MINUS: "-"
TIMES: /[*\/%]/
NUMBER: /\d+(\.\d+)?(?![\w.])/
NAME: /[^\W\d][\w.]*/
TEXT: /"[^"]*"/
%ignore /\s+/
"""
TYPES = {"int": "int", "number": "int", "range": "int", "enum": "enum", "bool": "boolean", "boolean": "boolean"}
XML_TYPES = {"0": "int", "1": "enum", "2": "boolean"}
XML_TAGS = {  # By path, those that may stand there.
    ".": ["System"],
    "*": ["Parameters", "OutputParameters", "Relations", "Constraints", "Testset", "Header", "Stat-Data"],
    **{f"{tag}s/*": [tag] for tag in ("Parameter", "Relation", "Constraint")},
    "Parameters/Parameter/*": ["values", "basechoices", "invalidValues"],
}
SECTIONS = ("system", "parameter", "relation", "constraint", "test set")


@dataclass
class _Model:
    """Collects what either syntax says."""

    parameters: dict[str, Levels] = field(default_factory=dict)
    negatives: dict[str, list[int]] = field(default_factory=dict)
    numerals: dict[str, list[str]] = field(default_factory=dict)
    outputs: list[str] = field(default_factory=list)  # Columns of the test set for expected results.
    constraints: list[Constraint] = field(default_factory=list)
    strengths: list[tuple[list[str], int]] = field(default_factory=list)
    start: list[list[int]] = field(default_factory=list)
    strength: int | None = None

    def add_parameter(self, name: str, kind: str, values: Sequence[str], invalid: Sequence[str]) -> None:
        if name in self.parameters:
            raise SwatheError(f"the parameter '{name}' is defined twice.")
        if not values:
            raise SwatheError(f"'{name}' has no value.")
        self.parameters[name] = Levels(tuple(_level(text.strip(), kind, name) for text in [*values, *invalid]))
        if kind == "int":
            self.numerals[name] = [text.strip() for text in [*values, *invalid]]
        if invalid:
            self.negatives[name] = list(range(len(values), len(values) + len(invalid)))

    def add_relation(self, names: list[str], strength: str) -> None:
        for name in names:
            self.named(name)
        if not strength.isdecimal() or not 1 <= int(strength) <= len(set(names)):
            raise SwatheError(
                f"a relation of {counted(len(set(names)), 'parameter')} cannot have the strength '{strength}'."
            )
        self.strengths.append((list(dict.fromkeys(names)), int(strength)))

    def add_constraint(self, text: str, line: int) -> None:
        tree = parse_lines(_parser(), [text.replace("\n", " ")], line)
        with at(f"line {line}"):
            expression = build(_Builder(self), tree)
            check_condition(expression, self.parameters, {})
        self.constraints.append(Constraint(text, expression))

    def add_test(self, names: Sequence[str], cells: Sequence[str]) -> None:
        if len(cells) != len(names):
            raise SwatheError(f"this test has {counted(len(cells), 'value')} for {counted(len(names), 'parameter')}.")
        row = dict.fromkeys(self.parameters, -1)
        for name, cell in zip(names, map(str.strip, cells), strict=True):
            if name in self.outputs:
                continue
            levels = self.named(name)
            texts = list(map(as_text, levels.levels))
            if levels.kind == "number" and (number := number_in(cell)) in levels.levels:
                row[name] = levels.levels.index(number)
            elif (text := _as_declared(cell, texts)) in texts:
                row[name] = texts.index(text)
            elif cell not in ("*", ""):
                raise SwatheError(f"'{cell}' is no value of '{name}'. {suggest(cell, texts)}")
        self.start.append(list(row.values()))

    def columns(self, header: Sequence[str]) -> list[str]:
        """The names in a test set's header, which ACTS saves in capitals."""
        declared = [*self.parameters, *self.outputs]
        if list(header) == [name.upper() for name in declared]:
            return declared
        return [_as_declared(name, declared) for name in header]

    def named(self, name: str) -> Levels:
        if name not in self.parameters:
            raise SwatheError(f"there is no parameter '{name}'. {suggest(name, self.parameters)}")
        return self.parameters[name]

    def space(self) -> Space:
        if not self.parameters:
            raise SwatheError("this ACTS model has no parameter.")
        return Space(
            self.parameters,
            self.constraints + single_negative(self.parameters, self.negatives),
            strength=self.strength,
            strengths=self.strengths,
            negatives=self.negatives,
            numerals=self.numerals,
            start=self.start,
        )


def _as_declared(text: str, declared: Sequence[str]) -> str:
    alike = [name for name in declared if name.upper() == text.upper()]
    return alike[0] if len(alike) == 1 else text


def _level(text: str, kind: str, name: str) -> Scalar:
    if not text:
        raise SwatheError(f"'{name}' has an empty value; remove the stray comma.")
    if kind == "enum":
        return text[1:-1] if re.fullmatch(r'".+"', text) else text
    level = number_in(text) if kind == "int" else {"true": True, "false": False}.get(text.lower())
    if level is None:
        raise SwatheError(f"'{text}' does not suit '{name}', whose type is {kind}.")
    return level


def read_sections(text: str) -> Space:
    sections: dict[str, list[tuple[int, str]]] = {name: [] for name in SECTIONS}
    section = None
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if heading := re.fullmatch(r"\[\s*([a-zA-Z ]+?)s?\s*\]\s*(--.*)?", line):
            if (section := heading[1].lower().replace("testset", "test set")) not in sections:
                raise SwatheError(f"line {number}: the section {line} is not supported. {suggest(section, SECTIONS)}")
        elif line and not line.startswith("--"):
            if section is None:
                raise SwatheError(f"line {number}: this comes before any section; start a comment with --.")
            sections[section].append((number, line))

    model = _Model()
    for number, line in sections["system"]:
        if not re.match(r"name\s*:", line, re.IGNORECASE):
            raise SwatheError(f"line {number}: [System] holds only 'Name: ...'; is [Parameter] missing?")
    for section, add in (("parameter", _add_parameter_line), ("relation", _add_relation_line)):
        for number, line in sections[section]:
            with at(f"line {number}"):
                add(model, re.sub(r"\s--\s.*", "", line))
    for number, line in sections["constraint"]:
        model.add_constraint(re.sub(r'\s--\s[^"]*$', "", line), number)
    names = list(model.parameters)
    for position, (number, line) in enumerate(sections["test set"]):
        cells = [cell.strip() for cell in next(csv.reader([line], skipinitialspace=True))]
        with at(f"line {number}"):
            if position == 0 and set(model.columns(cells)) <= set(names):
                names = model.columns(cells)
            else:
                model.add_test(names, cells)
    return model.space()


def _add_parameter_line(model: _Model, line: str) -> None:
    if not (match := re.fullmatch(r"([^():]+?)\s*(?:\(\s*(\w+)\s*\))?\s*:(.*)", line)):
        raise SwatheError(f"expected a parameter such as 'size (int): 1, 2, 3', not '{line[:40]}'.")
    name, kind = match[1], (match[2] or "enum").lower()
    if kind not in TYPES:
        raise SwatheError(f"the type '{kind}' is not supported. {suggest(kind, TYPES)}")
    valid, _, invalid = (part.strip() for part in match[3].partition(";"))
    # Brackets mark a base choice, which only ACTS's base-choice mode uses.
    values = [re.sub(r"^\s*\[(.*)\]\s*$", r"\1", item) for item in valid.split(",")]
    model.add_parameter(name, TYPES[kind], values, invalid.split(",") if invalid else [])


def _add_relation_line(model: _Model, line: str) -> None:
    if not (match := re.fullmatch(r"[^:]*:\s*\((.+),\s*(\w+)\s*\)", line)):
        raise SwatheError(f"expected a relation such as 'R1: (a, b, c, 3)', not '{line[:40]}'.")
    model.add_relation([name.strip() for name in match[1].split(",")], match[2])


def read_xml(text: str) -> Space:
    parser = etree.XMLParser(encoding="utf-8", resolve_entities=False, remove_comments=True, remove_pis=True)
    try:
        system = etree.fromstring(text.lstrip().encode(), parser)
    except etree.XMLSyntaxError as error:
        raise SwatheError(f"line {error.lineno}: not valid XML: {error.msg}.") from None
    for path, tags in XML_TAGS.items():
        for element in system.findall(path):
            if element.tag not in tags:
                raise SwatheError(f"line {element.sourceline}: <{element.tag}> is not supported here.")

    def texts(element: Any, path: str) -> list[str]:
        return [item.text or "" for item in element.findall(path)]

    model = _Model()
    for item in system.findall("Parameters/Parameter"):
        with at(f"line {item.sourceline}"):
            if item.get("type") not in XML_TYPES or not item.get("name"):
                raise SwatheError("a parameter needs a name, and the type 0 (number), 1 (enum) or 2 (boolean).")
            invalid = list(filter(None, texts(item, "invalidValues/*")))
            valid = [text for text in texts(item, "values/*") if text not in invalid]
            model.add_parameter(item.get("name"), XML_TYPES[item.get("type")], valid, invalid)
    for item in system.findall("OutputParameters/*"):
        if not item.get("name"):
            raise SwatheError(f"line {item.sourceline}: <{item.tag}> is not an output parameter with a name.")
        model.outputs.append(item.get("name"))
    if model.outputs:
        log.warning("Left out the output parameter(s) %s, which hold results.", ", ".join(model.outputs))
    for item in system.findall("Relations/Relation"):
        with at(f"line {item.sourceline}"):
            model.add_relation([member.get("name", "") for member in item], item.get("Strength", ""))
            if item.get("Default", "").lower() == "true":
                model.strength = model.strengths.pop()[1]
    for item in system.findall("Constraints/Constraint"):
        model.add_constraint(item.get("text", ""), item.sourceline)
    # A saved test starts with its number, under an empty heading.
    header = model.columns(list(filter(None, map(str.strip, texts(system, "Header/*"))))) or list(model.parameters)
    if len(set(header)) < len(header):
        raise SwatheError(f"the test set's <Header> names '{max(header, key=header.count)}' twice; rename one.")
    for item in system.findall("Testset/Testcase"):
        with at(f"line {item.sourceline}"):
            cells = texts(item, "*")
            model.add_test(header, cells[1:] if len(cells) == len(header) + 1 else cells)
    return model.space()


@cache
def _parser() -> Lark:
    return Lark(GRAMMAR, parser="lalr")


class _Builder(CommonRules):
    def __init__(self, model: _Model) -> None:
        super().__init__()
        self._model = model

    def comparison(self, parts: list[Any]) -> Expression:
        left, relation, right = parts
        return Call("==" if relation == "=" else str(relation), (self._like(left, right), self._like(right, left)))

    def _like(self, value: Expression, other: Expression) -> Expression:
        """A constant in the type of the parameter that it is compared with; files quote these either way."""
        if isinstance(value, Name | Call) or not isinstance(other, Name):
            return value
        kind = {"text": "enum", "number": "int", "flag": "boolean"}[self._model.named(other.name).kind]
        return _level(as_text(value), kind, other.name)

    def binary(self, parts: list[Any]) -> Expression:
        function = {"/": "quotient", "%": "remainder"}.get(parts[1], str(parts[1]))  # Whole numbers, as in Java.
        return Call(function, (parts[0], parts[2]))

    def number(self, tokens: list[Token]) -> Expression:
        return _level(str(tokens[0]), "int", "a constraint")

    def name(self, tokens: list[Token]) -> Expression:
        if (word := str(tokens[0])).lower() in ("true", "false"):
            return word.lower() == "true"
        self._model.named(word)
        return Name(word)
