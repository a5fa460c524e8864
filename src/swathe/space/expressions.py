"""The expressions of a study file: parsed by a grammar, checked, and evaluated over whole columns."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial, reduce
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from lark import Lark, Token, Transformer, UnexpectedInput
from numpy.typing import NDArray

from swathe.errors import SwatheError, suggest

Scalar = bool | int | float | str
Kind = Literal["number", "flag", "text", "mixed"]
Columns = Mapping[str, NDArray[Any]]
MAX_DEPTH, MAX_WIDTH = 100, 1_000_000


@dataclass(frozen=True)
class Name:
    name: str


@dataclass(frozen=True)
class Call:
    function: str
    args: tuple["Expression", ...]


Expression = Name | Call | Scalar

GRAMMAR = r"""
?start: choice
?choice: implication | implication "if" implication "else" choice -> conditional
?implication: disjunction (("=>" | "->" | "implies") implication)?
?disjunction: conjunction (("or" | "||") conjunction)*
?conjunction: negation (("and" | "&&") negation)*
?negation: ("not" | "!") negation -> negated | comparison
?comparison: sum (RELATION sum)* | sum "in" items -> member | sum "not" "in" items -> stranger
items: "[" sum ("," sum)* "]" | "(" sum ("," sum)* ")" | "{" sum ("," sum)* "}"
?sum: product | sum (PLUS | MINUS) product -> binary
?product: signed | product TIMES signed -> binary
?signed: MINUS signed -> negative | PLUS signed -> positive | power
?power: atom | atom POWER signed -> binary
?atom: NUMBER -> number | TEXT -> text | NAME -> name | QUOTED_NAME -> quoted_name
     | NAME "(" choice ("," choice)* ")" -> call | "(" choice ")"
RELATION: /<=|>=|==|!=|<|>|=(?!>)/
PLUS: "+"
MINUS: /-(?!>)/
TIMES: /\*(?!\*)|\/\/?|%/
POWER: "**"
NAME: /[^\W\d]\w*(\.\w+)*/
QUOTED_NAME: /`[^`]+`/
TEXT: /"[^"]*"|'[^']*'/
%import common.NUMBER
%ignore /\s+/
"""


def _ratio(top: Any, bottom: Any) -> Any:
    return np.where(top == 0, 0.0, np.divide(top, bottom))


def portable(function: np.ufunc, *args: Any) -> Any:
    """Processors disagree on the last bit of exp and log. Worked out with more bits and rounded, they agree."""
    return function(*(np.asarray(arg, np.longdouble) for arg in args)).astype(float)


ARITHMETIC: dict[str, tuple[Callable[..., Any], int]] = {  # The function, and its arguments (0: two or more).
    "+": (np.add, 2),
    "-": (np.subtract, 2),
    "*": (np.multiply, 2),
    "/": (np.divide, 2),
    "//": (np.floor_divide, 2),
    "%": (np.mod, 2),
    "**": (partial(portable, np.power), 2),
    "quotient": (lambda top, bottom: np.trunc(np.divide(top, bottom)), 2),
    "remainder": (np.fmod, 2),
    "ratio": (_ratio, 2),
    "if": (np.where, 3),
    "min": (lambda *args: reduce(np.minimum, args), 0),
    "max": (lambda *args: reduce(np.maximum, args), 0),
    **{name: (getattr(np, name), 1) for name in ("abs", "sqrt", "floor", "ceil", "round")},
    **{name: (partial(portable, getattr(np, name)), 1) for name in ("exp", "log", "log10")},
}
RELATIONS: dict[str, np.ufunc] = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}
RELATIONS |= {"==": np.equal, "!=": np.not_equal}


def implies(condition: Expression, consequence: Expression) -> Expression:
    return Call("or", (Call("not", (condition,)), consequence))


def _joined(function: str, terms: list[Expression]) -> Expression:
    """Flat, because generated files put brackets around every step of a long chain."""
    flat: list[Expression] = []
    for term in terms:
        flat += term.args if isinstance(term, Call) and term.function == function and term.args else [term]
    return Call(function, tuple(flat))


class CommonRules(Transformer[Token, Any]):
    """Builds expressions from the rules that the constraint languages have in common."""

    def implication(self, sides: list[Expression]) -> Expression:
        return implies(*sides)

    def disjunction(self, terms: list[Expression]) -> Expression:
        return _joined("or", terms)

    def conjunction(self, terms: list[Expression]) -> Expression:
        return _joined("and", terms)

    def negated(self, terms: list[Expression]) -> Expression:
        return Call("not", tuple(terms))

    def negative(self, parts: list[Any]) -> Expression:
        return -parts[1] if type(parts[1]) in (int, float) else Call("-", (0.0, parts[1]))

    def text(self, tokens: list[Token]) -> Expression:
        return tokens[0][1:-1]


class _Builder(CommonRules):
    items = tuple

    def comparison(self, parts: list[Any]) -> Expression:
        relations = ["==" if relation == "=" else str(relation) for relation in parts[1::2]]
        links = tuple(map(Call, relations, pairwise(parts[::2])))
        return links[0] if len(links) == 1 else Call("and", links)

    def conditional(self, parts: list[Any]) -> Expression:
        return Call("if", (parts[1], parts[0], parts[2]))

    def member(self, parts: list[Any]) -> Expression:
        return Call("or", tuple(Call("==", (parts[0], item)) for item in parts[1]))

    def stranger(self, parts: list[Any]) -> Expression:
        return Call("not", (self.member(parts),))

    def binary(self, parts: list[Any]) -> Expression:
        return Call(str(parts[1]), (parts[0], parts[2]))

    def positive(self, parts: list[Any]) -> Any:
        return parts[1]

    def number(self, tokens: list[Token]) -> Expression:
        return float(tokens[0])

    def name(self, tokens: list[Token]) -> Expression:
        word = str(tokens[0])
        return word.lower() == "true" if word.lower() in ("true", "false") else Name(word)

    def quoted_name(self, tokens: list[Token]) -> Expression:
        return Name(tokens[0][1:-1])

    def call(self, parts: list[Any]) -> Expression:
        name, *args = parts
        if name not in ARITHMETIC:
            raise SwatheError(f"unknown function '{name}'. {suggest(name, [f for f in ARITHMETIC if f.isalnum()])}")
        arity = ARITHMETIC[name][1]
        if len(args) != arity if arity else len(args) < 2:
            raise SwatheError(f"{name}() takes {arity or 'two or more'} argument(s), not {len(args)}.")
        return Call(str(name), tuple(args))


@cache
def _parser() -> Lark:
    return Lark(GRAMMAR, parser="lalr", transformer=_Builder())


def parse(text: str) -> Expression:
    """
    >>> parse("a < 2")
    Call(function='<', args=(Name(name='a'), 2.0))
    """
    try:
        expression: Any = _parser().parse(text)
    except UnexpectedInput as error:
        ended = getattr(getattr(error, "token", None), "type", "") == "$END"
        where = "it ends too soon" if ended else f"it goes wrong at '{text[error.pos_in_stream or 0 :][:20]}'"
        raise SwatheError(f"cannot read this expression: {where}.") from None
    refuse_deep(expression)
    return expression


def refuse_deep(expression: Expression) -> None:
    level = [expression]
    for _ in range(MAX_DEPTH):
        level = [arg for node in level if isinstance(node, Call) for arg in node.args]
        if len(level) > MAX_WIDTH:
            raise SwatheError(f"this expression has more than {MAX_WIDTH:,} terms when written out; shorten it.")
    if level:
        raise SwatheError(f"this expression is nested more than {MAX_DEPTH} deep; split it.")


def terms_in(expression: Expression) -> Iterator[Expression]:
    """The expression and all its parts, in the order written."""
    waiting = [expression]
    while waiting:
        yield (term := waiting.pop())
        waiting += reversed(term.args) if isinstance(term, Call) else ()


def names_in(expression: Expression) -> list[str]:
    """Each name once, in the order written."""
    return list(dict.fromkeys(term.name for term in terms_in(expression) if isinstance(term, Name)))


def as_name(name: str) -> str:
    """As an expression writes it."""
    reserved = name in ("and", "or", "not", "in", "implies") or name.lower() in ("true", "false")
    return name if all(map(str.isidentifier, name.split("."))) and not reserved else f"`{name}`"


def equalities_in(expression: Expression) -> Iterator[tuple[Expression, Expression]]:
    """The two sides of each == and !=, both ways round."""
    for term in terms_in(expression):
        if isinstance(term, Call) and term.function in ("==", "!="):
            left, right = term.args
            yield from ((left, right), (right, left))


def labels_named(expression: Expression) -> list[tuple[str, str]]:
    """Each name that is compared with a text, and that text."""
    pairs = equalities_in(expression)
    return [(one.name, other) for one, other in pairs if isinstance(one, Name) and isinstance(other, str)]


def functions_in(expression: Expression) -> set[str]:
    return {term.function for term in terms_in(expression) if isinstance(term, Call)}


def substitute(expression: Expression, known: Mapping[str, Expression]) -> Expression:
    if isinstance(expression, Call):
        return Call(expression.function, tuple(substitute(arg, known) for arg in expression.args))
    return known.get(expression.name, expression) if isinstance(expression, Name) else expression


def kind_of_values(values: Iterable[object]) -> Kind:
    kinds: set[Kind] = {"flag" if isinstance(v, bool) else "text" if isinstance(v, str) else "number" for v in values}
    return kinds.pop() if len(kinds) == 1 else "mixed"


def kind_of(expression: Expression, kinds: Mapping[str, Kind]) -> Kind:
    """What the expression gives. Refuses unknown names and operations that have no meaning."""
    if isinstance(expression, Name):
        if expression.name not in kinds:
            hint = " A level that is text needs quotes." if {"text", "mixed"} & set(kinds.values()) else ""
            raise SwatheError(f"unknown name '{expression.name}'. {suggest(expression.name, kinds)}{hint}")
        return kinds[expression.name]
    if not isinstance(expression, Call):
        return kind_of_values([expression])
    function, given = (
        expression.function,
        {kind_of(arg, kinds) for arg in expression.args[expression.function == "if" :]},
    )
    if function == "if" and kind_of(expression.args[0], kinds) != "flag":
        raise SwatheError("after 'if' comes a condition, such as a > 0, not a plain value.")
    if function in ("and", "or", "not"):
        if given != {"flag"}:
            raise SwatheError("'and', 'or', 'not' and '=>' join conditions, such as a > 0, not plain values.")
    elif function in ("==", "!="):
        if "text" in given and given & {"number", "flag"}:
            raise SwatheError("text is compared with a number or a boolean; check the quotes.")
    elif given & {"text", "mixed"}:
        raise SwatheError(f"'{function}' needs numbers; compare text with ==, != or in.")
    return "number" if function in ARITHMETIC else "flag"


def evaluate(expression: Expression, columns: Columns) -> NDArray[Any]:
    """The value in each row; columns broadcast against each other."""
    with np.errstate(all="ignore"):
        return np.asarray(_value(expression, columns))


def evaluate_with_gaps(expression: Expression, columns: Columns) -> NDArray[np.float64]:
    """As numbers, for columns in which NaN is a missing value. A condition is NaN only where it turns on one."""
    if not isinstance(expression, Call):
        return evaluate(expression, columns).astype(float)
    if expression.function in RELATIONS:
        sides = [
            evaluate_with_gaps(arg, columns) if isinstance(arg, Call) else evaluate(arg, columns)
            for arg in expression.args
        ]
        if any(isinstance(arg, Call) and not functions_in(arg) <= ARITHMETIC.keys() for arg in expression.args):
            holds = RELATIONS[expression.function](*sides)
        else:
            holds = evaluate(expression, columns)
        return np.where((sides[0] != sides[0]) | (sides[1] != sides[1]), np.nan, holds)  # isnan takes no text.
    args = [evaluate_with_gaps(arg, columns) for arg in expression.args]
    if expression.function == "not":
        return 1 - args[0]
    if expression.function == "if":
        return np.where(np.isnan(args[0]), np.nan, np.where(*args))
    missing = reduce(np.logical_or, map(np.isnan, args))
    if expression.function in ARITHMETIC:
        with np.errstate(all="ignore"):
            return np.where(missing, np.nan, ARITHMETIC[expression.function][0](*args))
    deciding = float(expression.function == "or")
    decided = reduce(np.logical_or, (arg == deciding for arg in args))
    return np.where(decided, deciding, np.where(missing, np.nan, 1 - deciding))


def _value(expression: Expression, columns: Columns) -> Any:
    if isinstance(expression, Name):
        return columns[expression.name]
    if not isinstance(expression, Call):
        return np.array(expression, object if isinstance(expression, str) else None)
    function, args = expression.function, [_value(arg, columns) for arg in expression.args]
    if function in ARITHMETIC:
        return ARITHMETIC[function][0](*(np.asarray(arg, float) for arg in args))
    if function == "not":
        return np.logical_not(args[0])
    if function in ("and", "or"):
        return reduce(np.logical_and if function == "and" else np.logical_or, args, function == "and")
    if any(map(_is_arithmetic, expression.args)) and all(np.asarray(arg).dtype != object for arg in args):
        # People mean decimal arithmetic, in which 0.1 + 0.2 <= 0.3.
        noise = 2e-15 * sum(_magnitude(arg, columns) for arg in expression.args)
        tied = (np.abs(np.subtract(*args, dtype=float)) <= noise) & np.isfinite(noise)
        args[0] = np.where(tied, args[1], args[0])
    return RELATIONS[function](*args)


def _is_arithmetic(expression: Expression) -> bool:
    return isinstance(expression, Call) and expression.function in ARITHMETIC


def _magnitude(expression: Expression, columns: Columns) -> Any:
    """The size of the terms that were added up, which bounds the rounding error even where they cancel."""
    if isinstance(expression, Call) and expression.function in ("+", "-", "abs"):
        return sum(_magnitude(arg, columns) for arg in expression.args)
    return np.abs(np.asarray(_value(expression, columns), float))
