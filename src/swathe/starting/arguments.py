"""What Python code shows of the values that it takes: its signature, and how its source uses each."""

import ast
import inspect
import re
import textwrap
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import MISSING, dataclass, fields, is_dataclass
from typing import Any

from swathe.space.expressions import Scalar

REQUIRED: Any = inspect.Parameter.empty
VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
SEEDING = r"(.*\.)?((manual_|set_)?seed|rng|random_state|default_rng|Random(State)?|SeedSequence)"


@dataclass
class Argument:
    name: str
    default: Any = REQUIRED
    kind: type | None = None  # Where an annotation or a use shows it.
    levels: tuple[Any, ...] = ()
    limits: tuple[float, float] | None = None  # Those of its slider.
    seeds_generator: bool = False

    def learn_from(self, uses: Iterable[ast.AST], code: "Code") -> None:
        named: list[Any] = []
        for use in uses:
            match code.parents.get(use):
                case ast.Call(func=ast.Name(id="range")) | ast.keyword(arg="size" | "shape"):
                    self.kind = self.kind or int
                case ast.Call(func=function) if re.fullmatch(SEEDING, ast.unparse(function)):
                    self.seeds_generator = True
                case ast.keyword(arg=str(keyword)) if re.fullmatch(SEEDING, keyword):
                    self.seeds_generator = True
                case ast.If() | ast.IfExp() | ast.UnaryOp(op=ast.Not()) as test if getattr(test, "test", use) is use:
                    self.kind = self.kind or (bool if self.default is REQUIRED else None)
                case ast.Subscript(value=table, slice=key) if key is use:
                    named += [*keys] if isinstance(keys := code.value_of(table), Mapping) else []
                case ast.Compare(comparators=[other], ops=[ast.Eq() | ast.NotEq() | ast.In() | ast.NotIn()]):
                    value = code.value_of(other)
                    options = sorted(value, key=str) if isinstance(value, set | frozenset) else value
                    named += options if isinstance(options, list | tuple | dict) else [options]
                case ast.Match(cases=cases):
                    patterns = (node for case in cases for node in ast.walk(case.pattern))
                    named += [code.value_of(node.value) for node in patterns if isinstance(node, ast.MatchValue)]
        self.levels = self.levels or tuple(dict.fromkeys(name for name in named if type(name) is str))


class Code:
    """The source of a function or a class, with the module-level values that it can name."""

    def __init__(self, function: Any) -> None:
        function = inspect.unwrap(getattr(function, "py_func", function))
        self.namespace: dict[str, Any] = getattr(function, "__globals__", None) or getattr(
            inspect.getmodule(function), "__dict__", {}
        )
        self.tree: ast.AST = ast.Pass()
        with suppress(OSError, TypeError, SyntaxError):
            self.tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
        self.parents = {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}
        self._bindings: dict[str, list[ast.AST]] = {}  # By local name, the statements that give it a value.
        for node, parent in self.parents.items():
            match node:
                case ast.arg(arg=name) | ast.Name(id=name, ctx=ast.Store()):
                    self._bindings.setdefault(name, []).append(parent)

    def value_of(self, node: ast.AST) -> Any:
        """REQUIRED for what only running the code would tell."""
        match self._bindings.get(node.id) if isinstance(node, ast.Name) else None:
            case [ast.Assign(value=ast.expr() as value) | ast.AnnAssign(value=ast.expr() as value)]:
                node = value
        for part in ast.walk(node):
            is_call = isinstance(part, ast.Call) and ast.unparse(part.func) != "dict"
            if is_call or (isinstance(part, ast.Name) and part.id in self._bindings):
                return REQUIRED
        try:
            return eval(ast.unparse(node), dict(self.namespace))
        except Exception:
            return REQUIRED

    def returned(self) -> list[ast.expr]:
        """What its return statements give, without those of the functions within it."""

        def within(node: ast.AST) -> Iterator[ast.expr]:
            for child in ast.iter_child_nodes(node):
                if isinstance(child, ast.Return) and child.value:
                    yield child.value
                elif not isinstance(child, ast.FunctionDef) or node is self.tree:
                    yield from within(child)

        return list(within(self.tree))

    def uses(self, name: str) -> list[ast.AST]:
        """`name` may be an attribute too, as in `self.size`."""
        places = (node for node in self.parents if isinstance(node, ast.Name | ast.Attribute))
        return [node for node in places if isinstance(node.ctx, ast.Load) and ast.unparse(node) == name]

    def with_copies(self, uses: list[ast.AST]) -> list[ast.AST]:
        """And the uses of the variables that these are assigned to."""
        assignments = (parent for use in uses if isinstance(parent := self.parents.get(use), ast.Assign))
        return [*uses, *(use for each in assignments for use in self.uses(ast.unparse(each.targets[0])))]


def arguments_of(function: Callable[..., Any], code: Code | None = None) -> list[Argument]:
    """Of a function, or of a class's constructor."""
    code = code or Code(function)
    factories = {each.name: each.default_factory for each in fields(function)} if is_dataclass(function) else {}
    arguments = []
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind not in VARIADIC:
            factory: Any = factories.get(name, MISSING)
            argument = annotated(name, parameter.default if factory is MISSING else factory(), parameter.annotation)
            argument.learn_from(code.with_copies([*code.uses(name), *code.uses(f"self.{name}")]), code)
            arguments.append(argument)
    return arguments


def annotated(name: str, default: Any, annotation: Any) -> Argument:
    """An annotation may be text, which is not evaluated."""
    argument = Argument(name, default)
    text = annotation.__name__ if inspect.isclass(annotation) else str(annotation)
    if typing.get_origin(annotation) is typing.Literal:
        argument.levels = tuple(level for level in typing.get_args(annotation) if isinstance(level, Scalar))
    elif listed := re.fullmatch(r"(?:\w+\.)?Literal(\[.*\])", text):
        with suppress(ValueError, SyntaxError):
            argument.levels = tuple(level for level in ast.literal_eval(listed[1]) if isinstance(level, Scalar))
    elif annotation is not REQUIRED and text != "Any":
        words = set(re.findall(r"\w+", text)) - {"typing", "Optional", "Union", "None", "NoneType"}
        plain = (kind for kind in (float, int, bool, str) if kind.__name__ in words)
        argument.kind = next(plain, object) if words <= {"float", "int", "bool", "str"} else object
    return argument
