"""PICT models: parameters, then sub-models, then constraints. Letter case never matters."""

import logging
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache
from operator import eq, ge, gt, le, lt, ne
from typing import Any

from lark import Lark, Token

from swathe.errors import SwatheError, counted, suggest
from swathe.schema import at
from swathe.space.expressions import Call, CommonRules, Expression, Name, implies
from swathe.space.formats.common import build, number_in, one_of, parse_lines, single_negative
from swathe.space.parameters import Levels, as_text
from swathe.space.region import Constraint, Space

log = logging.getLogger(__name__)

GRAMMAR = r"""
start: constraint*
constraint: "if"i disjunction "then"i disjunction ("else"i disjunction)? ";" | disjunction ";"
?disjunction: conjunction ("or"i conjunction)*
?conjunction: negation ("and"i negation)*
?negation: "not"i negation -> negated | "(" disjunction ")" | term
?term: PARAMETER RELATION (TEXT | NUMBER) -> compare | PARAMETER RELATION PARAMETER -> relate
     | PARAMETER [NOT] "like"i TEXT -> like
     | PARAMETER [NOT] "in"i "{" (TEXT | NUMBER) ("," (TEXT | NUMBER))* "}" -> member
     | SIGN "(" [PARAMETER | BARE] ")" -> sign
NOT: "not"i
SIGN: "isnegative"i | "ispositive"i
RELATION: /<=|>=|<>|<|>|=/
PARAMETER: /\[(\\.|[^\]\\\n])*\]/
BARE: /[^\[()\s][^()\n]*/
TEXT: /"(\\.|[^"\\\n])*"/
%import common.SIGNED_NUMBER -> NUMBER
%ignore /\s+/
"""
CONSTRAINT_START = re.compile(r"(\(|if\b|not\b|\s)*(\[|is(negative|positive)\s*\(|$)", re.IGNORECASE)
RELATIONS = {"<": lt, "<=": le, ">": gt, ">=": ge, "=": eq, "<>": ne}


@dataclass(frozen=True)
class Value:
    names: tuple[str, ...]  # Constraints see only the first.
    negative: bool
    weight: int

    @property
    def spellings(self) -> list[str]:
        return ["~" * self.negative + name for name in self.names]


class Parameter:
    def __init__(self, name: str, listed: Iterable[Value]) -> None:
        merged: dict[str, Value] = {}
        for value in listed:  # People repeat a value to have it chosen more often.
            first = merged.get(value.spellings[0], replace(value, weight=0))
            merged[value.spellings[0]] = replace(first, weight=first.weight + value.weight)
        self.name, self.values = name, list(merged.values())
        if all(value.negative for value in self.values):
            raise SwatheError(f"'{name}' needs a value that is not negative.")
        numbers = [number_in(value.names[0]) for value in self.values]
        self.numeric = None not in numbers
        keys: list[Any] = numbers if self.numeric else [value.names[0].lower() for value in self.values]
        self.keys, as_numbers = keys, self.numeric and len(set(numbers)) == len(numbers)
        pairs = zip(self.values, self.keys, strict=True)
        self.levels = Levels(tuple(key if as_numbers and not v.negative else v.spellings[0] for v, key in pairs))

    def where(self, test: Callable[[Any], object]) -> Expression:
        return one_of(self.name, (level for level, key in zip(self.levels.levels, self.keys, strict=True) if test(key)))

    def with_sign(self, negative: bool) -> Expression:
        pairs = zip(self.levels.levels, self.values, strict=True)
        return one_of(self.name, (level for level, value in pairs if value.negative == negative))

    @property
    def aliases(self) -> dict[str, int]:
        """Empty if the levels themselves spell every name."""
        spelled = {text: code for code, value in enumerate(self.values) for text in value.spellings}
        if len(spelled) < sum(len(set(value.names)) for value in self.values):
            raise SwatheError(f"two values of '{self.name}' share a name; rename one.")
        return {} if list(spelled) == list(map(as_text, self.levels.levels)) else spelled


class Parameters(dict[str, Parameter]):
    def named(self, name: str) -> Parameter:
        if (key := name.strip().lower()) not in self:
            hint = suggest(name, (parameter.name for parameter in self.values()))
            raise SwatheError(f"there is no parameter '{name.strip()}'. {hint}")
        return self[key]


def read(text: str) -> Space:
    lines = ["" if line.lstrip().startswith("#") else line.strip() for line in text.split("\n")]
    end = next((n for n, line in enumerate(lines) if line and CONSTRAINT_START.match(line)), len(lines))
    parameters, sub_models, aliases = Parameters(), [], {}
    for number, line in enumerate(lines[:end], 1):
        with at(f"line {number}"):
            if line.startswith("{"):
                sub_models.append(_sub_model(line, parameters))
            elif line:
                parameter = _parameter(line, parameters)
                parameters[parameter.name.lower()], aliases[parameter.name] = parameter, parameter.aliases
    if not parameters:
        raise SwatheError("found no parameter; a PICT model starts with lines such as 'Size: 10, 100'.")
    constraints = []
    for tree in parse_lines(_parser(), lines[end:], end + 1).children:
        with at(place := f"line {end + tree.meta.line}"):
            written = " ".join(lines[end + tree.meta.line - 1 : end + tree.meta.end_line])
            constraints.append(Constraint(written, build(_Builder(parameters, place), tree)))

    levels = {p.name: p.levels for p in parameters.values()}
    negatives = {p.name: [code for code, v in enumerate(p.values) if v.negative] for p in parameters.values()}
    negatives = {name: codes for name, codes in negatives.items() if codes}
    weights = {p.name: [value.weight for value in p.values] for p in parameters.values()}
    return Space(
        levels,
        constraints + single_negative(levels, negatives),
        sub_models=sub_models,
        negatives=negatives,
        aliases={name: spelled for name, spelled in aliases.items() if spelled},
        numerals={p.name: [v.names[0] for v in p.values] for p in parameters.values() if p.levels.kind == "number"},
        from_pict=True,
        weights={name: listed for name, listed in weights.items() if len(set(listed)) > 1},
    )


def _parameter(line: str, earlier: Parameters) -> Parameter:
    name, separator, rest = (part.strip() for part in line.partition(":" if ":" in line else ","))
    if not separator or not name or not rest:
        raise SwatheError(f"expected a parameter and its values, such as 'Size: 10, 100', not '{line[:40]}'.")
    if name.startswith("$") or re.search(r"@\s*\d+$", name):
        raise SwatheError(f"'{name}': result parameters ($) and a parameter's own order (@) are not supported.")
    if name.lower() in earlier:
        raise SwatheError(f"the parameter '{name}' is defined twice.")
    values = []
    for item in map(str.strip, rest.split(",")):
        if reference := re.fullmatch(r"<([^<>]+)>", item):
            if reference[1].strip().lower() in earlier:
                values += earlier.named(reference[1]).values
                continue
            log.warning("%s names no parameter before '%s', so it is a plain value, as in PICT.", item, name)
        weighted = re.fullmatch(r"(.*?)\s*\(\s*([1-9]\d{0,8})\s*\)", item)
        names = [part.strip() for part in (weighted[1] if weighted else item).split("|")]
        negative, names[0] = names[0].startswith("~"), names[0].removeprefix("~").strip()
        if not all(names):
            raise SwatheError(f"'{name}' has an empty value; remove the stray comma or bar.")
        values.append(Value(tuple(names), negative, int(weighted[2]) if weighted else 1))
    return Parameter(name, values)


def _sub_model(line: str, parameters: Parameters) -> tuple[list[str], int | None]:
    if not (match := re.fullmatch(r"\{(.+)\}\s*(?:@\s*(\d{1,9}))?", line)):
        raise SwatheError(f"expected a sub-model such as '{{A, B, C}} @ 2', not '{line[:40]}'.")
    names = list(dict.fromkeys(parameters.named(name).name for name in match[1].split(",")))
    if match[2] and not 1 <= int(match[2]) <= len(names):
        raise SwatheError(f"a sub-model of {counted(len(names), 'parameter')} cannot have the order {match[2]}.")
    return names, int(match[2]) if match[2] else None


@cache
def _parser() -> Lark:
    return Lark(GRAMMAR, parser="lalr", propagate_positions=True)


def _inside(token: Token) -> str:
    return re.sub(r"\\(.)", r"\1", token[1:-1])


class _Builder(CommonRules):
    """Each term becomes the set of levels that meet it, so that PICT's rules of comparison stay in this file."""

    def __init__(self, parameters: Parameters, place: str) -> None:
        super().__init__()
        self._parameters, self._place = parameters, place

    def constraint(self, parts: list[Expression]) -> Expression:
        if len(parts) < 3:
            return implies(*parts) if len(parts) == 2 else parts[0]
        return Call("and", (implies(parts[0], parts[1]), Call("or", (parts[0], parts[2]))))

    def compare(self, tokens: list[Token]) -> Expression:
        parameter = self._parameters.named(_inside(tokens[0]))
        key = self._key(parameter, tokens[2], warn=tokens[1] in ("=", "<>"))
        return parameter.where(lambda value: RELATIONS[tokens[1]](value, key))

    def relate(self, tokens: list[Token]) -> Expression:
        first, second = (self._parameters.named(_inside(token)) for token in tokens[::2])
        if first.numeric != second.numeric:
            raise SwatheError(f"only one of '{first.name}' and '{second.name}' is numeric, so they cannot be compared.")
        if first.levels.kind == second.levels.kind == "number":
            return Call({"=": "==", "<>": "!="}.get(tokens[1], str(tokens[1])), (Name(first.name), Name(second.name)))

        def given(key: Any) -> Expression:
            partners = second.where(lambda other: RELATIONS[tokens[1]](key, other))
            return Call("and", (first.where(lambda value: value == key), partners))

        return Call("or", tuple(map(given, first.keys)))

    def like(self, tokens: list[Token]) -> Expression:
        parameter = self._parameters.named(_inside(tokens[0]))
        if parameter.numeric:
            raise SwatheError(f"LIKE needs text, but '{parameter.name}' is numeric.")
        pattern = _inside(tokens[2]).lower().replace("[", "[[]")  # Only * and ? are special.
        return parameter.where(lambda value: fnmatchcase(value, pattern) != bool(tokens[1]))

    def member(self, tokens: list[Token]) -> Expression:
        parameter = self._parameters.named(_inside(tokens[0]))
        keys = {self._key(parameter, token, warn=True) for token in tokens[2:]}
        return parameter.where(lambda value: (value in keys) != bool(tokens[1]))

    def sign(self, tokens: list[Token]) -> Expression:
        negative, name = tokens[0].lower() == "isnegative", tokens[1]
        if name:
            return self._parameters.named(_inside(name) if name.type == "PARAMETER" else name).with_sign(negative)
        signed = [p for p in self._parameters.values() if any(value.negative for value in p.values)]
        return Call("or" if negative else "and", tuple(p.with_sign(negative) for p in signed))

    def _key(self, parameter: Parameter, token: Token, *, warn: bool) -> Any:
        if parameter.numeric != (token.type == "NUMBER"):
            kind, fix = ("numeric", "drop the quotes") if parameter.numeric else ("text", "put the value in quotes")
            raise SwatheError(f"'{parameter.name}' is {kind} and cannot be compared with {token}; {fix}.")
        key = float(token) if parameter.numeric else _inside(token).lower()
        if warn and key not in parameter.keys:
            log.warning("%s: %s is no value of '%s', so it matches nothing.", self._place, token, parameter.name)
        return key
