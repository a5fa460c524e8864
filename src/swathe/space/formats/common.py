"""What the readers of model files share."""

import re
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any

from lark import Lark, Transformer, UnexpectedInput
from lark.exceptions import VisitError

from swathe.errors import SwatheError
from swathe.space.expressions import Call, Expression, Name, Scalar, refuse_deep
from swathe.space.parameters import Levels
from swathe.space.region import Constraint


def number_in(text: str) -> int | float | None:
    if not re.fullmatch(r"[+-]?(\d{1,15}\.?\d*|\.\d+)([eE][+-]?\d{1,2})?", text):
        return None
    return int(text) if text.lstrip("+-").isdigit() else float(text)


def one_of(name: str, levels: Iterable[Scalar]) -> Expression:
    return Call("or", tuple(Call("==", (Name(name), level)) for level in levels))


def single_negative(parameters: dict[str, Levels], negatives: dict[str, list[int]]) -> list[Constraint]:
    """A row tests one out-of-range value at a time, since one would mask another."""
    holds = {name: one_of(name, (parameters[name].levels[n] for n in codes)) for name, codes in negatives.items()}
    return [
        Constraint(f"{first} and {second} are not both negative", Call("not", (Call("and", (a, b)),)))
        for (first, a), (second, b) in combinations(holds.items(), 2)
    ]


def parse_lines(parser: Lark, lines: Sequence[str], first_line: int) -> Any:
    text = "\n".join(lines)
    try:
        return parser.parse(text)
    except UnexpectedInput as error:
        ended = getattr(getattr(error, "token", None), "type", "") == "$END"
        rest = text[error.pos_in_stream or 0 :].partition("\n")[0][:30]
        problem = "the constraint ends too soon" if ended else f"the constraint cannot be read from '{rest}'"
        before, ending = text[: error.pos_in_stream or 0], "."
        if "SEMICOLON" in getattr(error, "expected", ()) and (ended or not before.rpartition("\n")[2].strip()):
            ending = f"; does {'it' if ended else 'the one before'} lack its ';'?"
        raise SwatheError(f"line {first_line + max(error.line, 1) - 1}: {problem}{ending}") from None


def build(builder: Transformer[Any, Any], tree: Any) -> Expression:
    try:
        expression: Expression = builder.transform(tree)
    except (VisitError, RecursionError) as error:
        if isinstance(cause := getattr(error, "orig_exc", error), RecursionError):
            raise SwatheError("the constraint is nested too deep; split it.") from None
        raise cause from None
    refuse_deep(expression)
    return expression
