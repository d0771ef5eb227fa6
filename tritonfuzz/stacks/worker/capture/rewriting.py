"""Rewrites a user's definition so that it refers only to what its bundle holds."""

from __future__ import annotations

import ast
import enum
import functools
import inspect
import sys
import typing
from collections.abc import Iterable
from typing import Any

import triton
import triton.language as tl

from .arguments import ParameterLayout, safe_name
from .definitions import (
    Definition,
    class_name,
    gives_target,
    is_aggregate,
    is_copied,
    is_own_builtin,
    jit_function,
    leads_to_target,
    local_names,
    python_function,
    unmemoised,
)
from .gluon import gluon_name, is_layout, layout_text
from .skips import CannotCapture
from .spelling import (
    container_literal,
    fields_of,
    is_literal,
    is_tritons,
    library_name,
    literal,
    parsed,
    plain,
)
from .top_level import BundleGlobal, TopLevel, in_ascii

_MISSING = object()


class NameRewriter(ast.NodeTransformer):
    """Replaces each name from outside one definition with the bundle's way to write its value."""

    def __init__(
        self, top: TopLevel, definition: Definition, is_jit: bool, layout: ParameterLayout | None = None
    ) -> None:
        self.top, self.definition = top, definition
        self.locals = local_names(definition.tree)
        self._is_jit = is_jit
        self.written = dict(layout.written) if layout else {}
        self._constexprs = layout.constexprs if layout else set()
        self.shadows = self.locals | {parameter.name for parameter in (layout.parameters if layout else ())}

    def block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        first = statements[0]
        if len(statements) > 1 and isinstance(first, ast.Expr) and isinstance(first.value, ast.Constant):
            statements = statements[1:]  # The docstring.
        return [self.visit(statement) for statement in statements]

    def visit(self, node: Any) -> Any:
        if isinstance(node, ast.stmt):
            node.place = self.definition.place(node)  # type: ignore[attr-defined]
        elif isinstance(node, ast.keyword | ast.arg) and node.arg:
            node.arg = safe_name(node.arg)
        return super().visit(node)

    def visit_Call(self, node: ast.Call) -> Any:
        """Answers `hasattr` and `getattr` of a namespace, which the bundle does not hold."""
        match node:
            case ast.Call(ast.Name("hasattr" | "getattr" as ask), [owner, ast.Constant(str(name)), *default]):
                is_builtin = ask not in self.locals and ask not in self.definition.scope
                if is_builtin and (found := self._namespace(owner)) is not None:
                    if ask == "hasattr":
                        return ast.Constant(hasattr(found, name))
                    has = hasattr(found, name) or not default
                    return self.visit(ast.Attribute(owner, name, ast.Load()) if has else default[0])
        return self.generic_visit(node)

    def _namespace(self, node: ast.expr) -> Any:
        """The module or the like that the expression names, if it names one."""
        found = None
        if isinstance(node, ast.Attribute):
            found = getattr(self._namespace(node.value), node.attr, None)
        elif isinstance(node, ast.Name):
            found = (
                self.written.get(node.id) if node.id in self.locals else self.definition.scope.get(node.id)
            )
        return found if _is_namespace(found) else None

    def visit_Name(self, node: ast.Name | ast.Attribute) -> Any:
        words: list[str] = []
        root: ast.expr = node
        while isinstance(root, ast.Attribute):
            words.insert(0, root.attr)
            root = root.value
        if not isinstance(root, ast.Name):
            return self.generic_visit(node)
        if root.id in self.written:
            value = self.written[root.id]
            if (
                root.id in self._constexprs
                and words[:1] in (["value"], ["type"])
                and not _is_namespace(value)
            ):
                value = tl.constexpr(value)
            reached = self._reach(value, root.id, words, is_global=False)
            # Triton can pass a class on, as to a partition, only inside a constexpr.
            is_class = is_aggregate(value) and not words
            return ast.Call(parsed("tl.constexpr"), [reached], []) if is_class else reached
        if root.id in self.locals:
            root.id = safe_name(root.id)
            return node
        if root.id not in self.definition.scope:
            return node  # A builtin, or a mistake that Triton reports if the line is compiled.
        return self._reach(self.definition.scope[root.id], root.id, words, is_global=True)

    visit_Attribute = visit_Name

    def _reach(self, value: Any, name: str, words: list[str], is_global: bool) -> ast.expr:
        """The expression `name.words`, where `name` holds `value`."""
        while words and (_is_namespace(value) or leads_to_target(value, words)):
            member = getattr(value, words[0], _MISSING)
            if member is _MISSING:
                break
            value, name, words, is_global = member, words[0], words[1:], False
        if isinstance(value, tl.constexpr) and not is_literal(plain(value)) and words[:1] == ["value"]:
            value, words = plain(value), words[1:]
        if (is_global or isinstance(value, tl.constexpr)) and is_literal(plain(value)):
            result: ast.expr = self._constant(name, value).use(self.shadows)
        elif isinstance(value, tl.constexpr) and words[:1] == ["type"]:
            result = ast.Call(parsed("tl.constexpr"), [self.spell(value, name)], [])
        else:
            result = self.spell(value, name)
        for word in words:
            result = ast.Attribute(result, word, ast.Load())
        return result

    def _constant(self, name: str, value: Any) -> BundleGlobal:
        """Defines the constant in the user's own form, since releases differ in which forms they accept."""
        annotated = "constexpr" in str(self.definition.scope.get("__annotations__", {}).get(name))
        if isinstance(value, tl.constexpr) or self.top.interpreted:
            template = "NAME = tl.constexpr({})"
        else:
            template = "NAME: tl.constexpr = {}" if annotated else "NAME = {}"
        return self.top.constant(name, template, literal(plain(value)))

    def spell(self, value: Any, written: str = "") -> ast.expr:
        value = unmemoised(plain(value))
        if isinstance(value, ast.expr):
            return parsed(ast.unparse(value))
        if is_literal(value):
            return parsed(literal(value))
        if fields := fields_of(value):
            items = [self.spell(getattr(value, name)) for name in fields]
            return ast.Call(self._record(type(value), fields), items, [])
        if isinstance(value, type) and issubclass(value, tuple) and hasattr(value, "_fields"):
            return self._record(value, value._fields, getattr(value, "_field_defaults", {}).values())
        if isinstance(value, dict | set | frozenset | bytes) and (text := container_literal(value)):
            return self._wrapped(written or "TABLE", text) if self._is_jit else parsed(text)
        if isinstance(value, functools.partial):
            return self.top.define(id(value), written or "bound", lambda: self._bound(value)).use(
                self.shadows
            )
        if isinstance(value, tuple | list | getattr(tl, "tuple", tuple)):
            return ast.Tuple([self.spell(item) for item in value], ast.Load())
        if is_layout(value):
            return self._wrapped(written or "LAYOUT", layout_text(value))
        if gives_target(value):
            return self.top.define(gives_target, "current_target", self._target).use(self.shadows)
        if self.top.in_gluon and (name := gluon_name(value, written)):
            return parsed(name)
        if not is_copied(value) and (name := library_name(value, written)):
            return parsed(name)
        if getattr(value, "__module__", "") == "typing" and getattr(typing, written, None) is value:
            return parsed(f"{self._imported(typing)}.{written}")  # It annotates the field of an aggregate.
        if isinstance(value, enum.Enum):
            return self.spell(value.value)
        if inspect.isbuiltin(value) and value.__module__ not in ("builtins", "math") and self._is_jit:
            return self._wrapped(value.__name__, self._imported(value))
        if inspect.ismodule(value) or inspect.isbuiltin(value) or _is_builtin_class(value):
            return parsed(self._imported(value))
        function = python_function(value)
        if is_own_builtin(value) and value.__name__ == "constexpr_next_power_of_2":  # Inductor's.
            return parsed("triton.next_power_of_2")
        if function is None and not is_aggregate(value):
            raise CannotCapture(
                f"it uses {written or 'a value'}, a {type(value).__name__}, which has no source"
            )
        name = function.__name__ if function else class_name(value)
        helper = self.top.define(id(jit_function(value) or value), name, lambda: self.top.helper(value))
        return helper.use(self.shadows)

    def _wrapped(self, name: str, text: str) -> ast.expr:
        return self.top.constant(name, "NAME = tl.constexpr({})", text).use(self.shadows)

    def _record(self, kind: type, fields: tuple[str, ...], defaults: Iterable[Any] = ()) -> ast.expr:
        """A class of named tuples, which is the one way to pass named values on to a helper."""
        self.top.imports.add("collections")
        name = in_ascii(kind.__name__)
        given = ", ".join(ast.unparse(self.spell(each)) for each in defaults)
        made = f"collections.namedtuple({name!r}, {list(fields)!r}{f', defaults=[{given}]' if given else ''})"
        return self.top.constant(name, "NAME = {}", made).use(self.shadows)

    def _target(self) -> ast.stmt:
        """A function that gives the script's target, so that every executor takes the same branches."""
        target, fields = triton.runtime.driver.active.get_current_target(), ("backend", "arch", "warp_size")
        self.top.target = tuple(getattr(target, name) for name in fields)
        text = f"@triton.constexpr_function\ndef current_target(): return T{self.top.target!r}"
        tree: Any = ast.parse(text).body[0]
        tree.body[0].value.func = self._record(type(target), fields)
        return tree  # type: ignore[no-any-return]

    def _bound(self, partial: functools.partial[Any]) -> ast.stmt:
        """A function that calls the partial's own with the arguments that it holds."""
        tree: Any = ast.parse("@tl.constexpr\ndef bound(*rest): return F(*rest)").body[0]
        call = tree.body[0].value
        call.func, call.args = self.spell(partial.func), [*map(self.spell, partial.args), *call.args]
        call.keywords = [ast.keyword(name, self.spell(value)) for name, value in partial.keywords.items()]
        return tree  # type: ignore[no-any-return]

    def _imported(self, value: Any) -> str:
        module = value.__name__ if inspect.ismodule(value) else value.__module__
        member = "" if inspect.ismodule(value) else f".{value.__name__}"
        module = "operator" if module == "_operator" else module
        if module.endswith(".libdevice"):
            return "libdevice"
        if module.partition(".")[0] == "triton":
            return str(module.replace("triton.language", "tl"))
        if module == "builtins" and member:
            return member[1:]
        if module not in sys.stdlib_module_names:
            # A third-party module remains only if its member does not exist, in code that is never compiled.
            return str(module.rpartition(".")[2] + member)
        self.top.imports.add(module)
        return str(module + member)


def _is_builtin_class(value: Any) -> bool:
    return isinstance(value, type) and value.__module__ == "builtins"


def _is_namespace(value: Any) -> bool:
    """Whether the value only holds other values, so that the bundle names those in its place."""
    if isinstance(value, tuple):
        return hasattr(value, "_fields")
    if isinstance(value, dict | set | frozenset | bytes):
        return False
    if inspect.ismodule(value) or value is tl.PropagateNan:
        return True
    return not (is_tritons(value) or is_aggregate(value) or is_literal(value) or isinstance(value, ast.AST))
