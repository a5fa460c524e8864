"""The names that a function looks up in its dict of parameters, with their defaults, from its source."""

import ast
import inspect
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from swathe.models.local_code import is_installed
from swathe.starting.arguments import REQUIRED, Argument, Code, arguments_of

COPIES = ("dict", "copy", "deepcopy", "SimpleNamespace", "Namespace")


def keys_read(function: Any, holder: Argument) -> list[Argument]:
    """The dict is followed through copies, mergers with defaults, and calls of the user's own code."""
    reader = _Reader()
    reader.follow(Code(function), holder.name)
    if isinstance(holder.default, Mapping):
        reader.add_all({name: value for name, value in holder.default.items() if name in reader.keys})
    return list(reader.keys.values())


def _is_copy(call: ast.Call) -> bool:
    return ast.unparse(call.func).rpartition(".")[2] in COPIES


class _Reader:
    def __init__(self) -> None:
        self.keys: dict[str, Argument] = {}
        self._seen: set[tuple[str, str]] = set()

    def follow(self, code: Code, variable: str) -> None:
        if (place := (ast.dump(code.tree), variable)) not in self._seen:
            self._seen.add(place)
            for node in code.parents:  # As in `p = dict(DEFAULTS)`, or `params = params or DEFAULTS`.
                if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == variable:
                    self._add_defaults(code, node.value)
            for use in sorted(code.uses(variable), key=lambda node: getattr(node, "lineno", 0)):
                self._see(code, use)

    def _add(self, name: str, default: Any = REQUIRED) -> Argument:
        argument = self.keys.setdefault(name, Argument(name))
        argument.default = default if argument.default is REQUIRED else argument.default
        return argument

    def add_all(self, defaults: Any) -> None:
        for name, value in defaults.items() if isinstance(defaults, Mapping) else ():
            self._add(str(name), value)

    def _add_defaults(self, code: Code, node: ast.expr) -> None:
        """From the dicts that an expression copies, merges or chooses between."""
        if (defaults := code.value_of(node)) is not REQUIRED:
            self.add_all(defaults)
            return
        items: list[tuple[str | None, ast.expr]] = []  # Those without a name are whole dicts.
        match node:
            case ast.Dict(keys=keys, values=values):
                pairs = zip(keys, values, strict=True)
                items = [
                    (getattr(key, "value", None), value) for key, value in pairs if isinstance(key, ast.Constant | None)
                ]
            case ast.Call(func=ast.Attribute(attr="copy", value=copied), args=[]):
                items = [(None, copied)]
            case ast.Call() if _is_copy(node):
                items = [*((None, part) for part in node.args), *((each.arg, each.value) for each in node.keywords)]
            case ast.BinOp() | ast.BoolOp() | ast.IfExp():
                items = [(None, part) for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
        for name, part in items:
            if name is None:
                self._add_defaults(code, part)
            elif (default := code.value_of(part)) is not REQUIRED:
                self._add(str(name), default)

    def _see(self, code: Code, use: ast.AST) -> None:
        parent = code.parents[use]
        match parent, code.parents.get(parent):
            case ast.Subscript(slice=ast.Constant(value=str(name)), ctx=ast.Load()), _:
                self._add(name).learn_from(code.with_copies([parent]), code)
            case ast.Attribute(attr="get" | "pop" | "setdefault"), ast.Call(
                args=[ast.Constant(value=str(name)), *rest]
            ) as call:
                # A default that only a run would tell is left to the model, as None is.
                default = code.value_of(rest[0]) if rest else None
                self._add(name, None if default is REQUIRED else default).learn_from(code.with_copies([call]), code)
            case ast.Attribute(attr="copy"), ast.Call() as call:
                self._see(code, call)
            case ast.Attribute(attr=name, ctx=ast.Load()), _ if not hasattr(dict, name):
                self._add(name).learn_from(code.with_copies([parent]), code)
            case ast.Assign(targets=[ast.Name() | ast.Attribute() as target]), _:
                self.follow(code, ast.unparse(target))
            case ast.Dict(keys=keys, values=values) as merger, _ if use in values and keys[values.index(use)] is None:
                self._add_defaults(code, merger)
                self._see(code, merger)
            case (ast.BinOp(op=ast.BitOr()) | ast.BoolOp(op=ast.Or())) as merger, _:
                self._add_defaults(code, merger)
                self._see(code, merger)
            case ast.Call(func=ast.Attribute(attr="update", value=updated)), _:
                self.follow(code, ast.unparse(updated))
            case (ast.Call() as call, _) | (ast.keyword(), ast.Call() as call):
                self._passed(code, call, use)

    def _passed(self, code: Code, call: ast.Call, use: ast.AST) -> None:
        if _is_copy(call):
            self._add_defaults(code, call)
            self._see(code, call)
            return
        callee = code.value_of(call.func)
        with suppress(TypeError, ValueError, StopIteration, OSError):  # It has no source, or no such argument.
            if callee is REQUIRED or is_installed(Path(inspect.getfile(inspect.unwrap(callee))).resolve()):
                return
            arguments, keywords = arguments_of(callee), {keyword.value: keyword.arg for keyword in call.keywords}
            if use in keywords and keywords[use] is None:
                given = [*keywords.values(), *(argument.name for argument in arguments[: len(call.args)])]
                for argument in arguments:
                    if argument.name not in given:
                        self.keys.setdefault(argument.name, argument)
            else:
                names = dict(zip(call.args, (argument.name for argument in arguments), strict=False)) | keywords
                self.follow(Code(callee), next(str(name) for node, name in names.items() if node is use))
