"""The meaning of a kernel's expressions."""

from __future__ import annotations

import ast
import builtins
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, TypeAlias

from ..case import Case, Language, dtypes, site_of
from ..case.program import walk
from ..semantics.errors import Unevaluable, Unknown
from ..semantics.memory import PriorKnowledge
from ..semantics.primitives.shape import reshape
from ..semantics.values import Tensor
from .aggregates import Aggregate
from .attributes import GLOBALS, attribute, subscript
from .callables import FRONT_END, Builtin, Operation
from .capabilities import Capabilities
from .errors import Rejected, python_errors, require
from .gluon import MODULES
from .ops import OPERATORS, convert, to_tensor
from .predication import merge
from .python_library import BUILTINS, printed
from .python_operators import on_aggregates, on_constants
from .run import Helper, KernelRun, meaning_of
from .type_objects import ForeignType
from .values import AMBIGUOUS, INFERRED, KernelValue, Scope, frozen

_Comprehension: TypeAlias = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp

_CONVERSIONS: dict[int, Callable[[object], str]] = {ord("s"): str, ord("r"): repr, ord("a"): ascii}
_STATIC_ASSERT = Operation("static_assert")

EXCHANGES = frozenset(
    {"sum", "max", "min", "argmax", "argmin", "xor_sum", "reduce_or", "reduce", "softmax", "histogram"}
    | {"cumsum", "cumprod", "associative_scan", "sort", "topk", "dot", "dot_scaled", "gl.histogram"}
)
"""The operations that as a rule contain a barrier. They have none if each warp holds all that it needs."""


class Expressions(KernelRun):
    """Evaluates expressions. A method `on_X` handles the node `ast.X`."""

    _HANDLERS: ClassVar[dict[type[ast.AST], Callable[[Any, Any], Any]]] = {}

    def __init_subclass__(cls) -> None:
        names = (name.removeprefix("on_") for name in dir(cls) if name.startswith("on_"))
        cls._HANDLERS = {getattr(ast, name): getattr(cls, f"on_{name}") for name in names}

    def __init__(self, case: Case, capabilities: Capabilities, known: PriorKnowledge) -> None:
        super().__init__(case.launch, capabilities, known)
        self.case, self.dots, self.is_captured = case, capabilities.dots_of(case), case.is_captured
        self.waived_hints = case.waived_hints
        self.globals = GLOBALS | (MODULES if case.program.language is Language.GLUON else {})
        self.globals |= {name: Helper(node) for name, node in case.program.functions.items()}
        self.scope: Scope = self.globals

    @abstractmethod
    def choose(self, condition: Tensor, node: ast.IfExp) -> KernelValue: ...

    def value(self, node: ast.expr) -> KernelValue:
        return self._HANDLERS.get(type(node), Expressions._unknown)(self, node)

    def _unknown(self, node: ast.AST) -> None:
        raise Unknown(f"the reference does not know Python's {type(node).__name__}")

    def condition(self, node: ast.expr) -> Tensor | bool:
        value = self.value(node)
        if not isinstance(value, Tensor):
            return bool(value)
        require(value.values.size == 1, "a condition must have one element")
        return convert(reshape(value, ()) if value.shape else value, dtypes.int1)

    def items(self, node: ast.expr) -> Iterator[KernelValue]:
        value: Iterable[KernelValue] = self.value(node)
        with python_errors(self.folding):
            return iter(value)

    def assign(self, target: ast.expr, value: KernelValue) -> None:
        match target:
            case ast.Name(name):
                self.scope[name] = value
            case ast.Tuple(elements) | ast.List(elements):
                for element, item in zip(elements, self.unpacked(elements, value), strict=True):
                    self.assign(element.value if isinstance(element, ast.Starred) else element, item)
            case ast.Attribute(owner, name) if self.folding and isinstance(
                made := self.value(owner), Aggregate
            ):
                made.fields[name] = value
            case ast.Subscript(owner, index) if self.folding:
                with python_errors(self.folding):
                    self.value(owner)[self.value(index)] = value
            case _:
                raise Rejected("only names can be assigned")

    def unpacked(self, targets: list[ast.expr], value: KernelValue) -> Sequence[KernelValue]:
        """One value for each target."""
        if self.folding:
            with python_errors(self.folding):
                value = list(value)
            for index, target in enumerate(targets):
                if isinstance(target, ast.Starred):
                    rest = slice(index, len(value) - (len(targets) - index - 1))
                    value[rest] = [value[rest]]
        require(isinstance(value, tuple | list) and len(value) == len(targets), "cannot unpack the value")
        return value  # type: ignore[no-any-return]

    def on_Constant(self, node: ast.Constant) -> KernelValue:
        return node.value

    def on_Name(self, node: ast.Name) -> KernelValue:
        if node.id in self.scope:
            if (value := self.scope[node.id]) is AMBIGUOUS:
                raise Unknown(f"{node.id} is a compile-time value that a run-time branch or loop changes")
            return value
        if node.id in self.globals:
            return self.globals[node.id]
        if self.folding and node.id in BUILTINS:
            return BUILTINS[node.id]
        if self.folding and hasattr(builtins, node.id):
            raise Unknown(f"the reference does not know Python's {node.id}")
        raise Rejected(f"{node.id} is not defined")

    def on_Tuple(self, node: ast.Tuple) -> KernelValue:
        return tuple(self.values_of(node.elts))

    def on_List(self, node: ast.List) -> KernelValue:
        values = self.values_of(node.elts)
        return values if self.folding else tuple(values)

    def on_Dict(self, node: ast.Dict) -> KernelValue:
        result: dict[KernelValue, KernelValue] = {}
        with python_errors(self.folding):
            for key, item in zip(node.keys, node.values, strict=True):
                result |= {self.value(key): self.value(item)} if key else self.value(item)
        return result

    def values_of(self, nodes: list[ast.expr]) -> list[KernelValue]:
        values: list[KernelValue] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                values.extend(self.items(node.value))
            else:
                values.append(self.value(node))
        return values

    def on_ListComp(self, node: ast.ListComp) -> KernelValue:
        results = self.comprehension(node, lambda: self.value(node.elt))
        return results if self.folding else tuple(results)

    def comprehension(self, node: _Comprehension, element: Callable[[], KernelValue]) -> list[KernelValue]:
        require(self.folding or len(node.generators) == 1, "a comprehension takes one `for`")
        if any(isinstance(inner, ast.NamedExpr) for inner in walk(node)):
            raise Unknown("the reference does not know `:=` in a comprehension")

        def results(generator: ast.comprehension, *inner: ast.comprehension) -> Iterator[KernelValue]:
            items = self.items(generator.iter) if self.folding else self.value(generator.iter)
            require(self.folding or isinstance(items, tuple), "a comprehension runs over a tuple")
            for item in items:
                self.assign(generator.target, item)
                if all(self.value(test) for test in generator.ifs):
                    yield from results(*inner) if inner else [element()]

        outer, self.scope = self.scope, dict(self.scope)
        try:
            return list(results(*node.generators))
        finally:
            self.scope = outer

    def on_Slice(self, node: ast.Slice) -> KernelValue:
        return slice(*[part and self.value(part) for part in (node.lower, node.upper, node.step)])

    def on_Subscript(self, node: ast.Subscript) -> KernelValue:
        return subscript(self, self.value(node.value), self.value(node.slice))

    def on_Attribute(self, node: ast.Attribute) -> KernelValue:
        return attribute(self, self.value(node.value), node.attr)

    def on_BinOp(self, node: ast.BinOp) -> KernelValue:
        return self.operate(node.op, self.value(node.left), self.value(node.right))

    def on_UnaryOp(self, node: ast.UnaryOp) -> KernelValue:
        return self.operate(node.op, self.value(node.operand))

    def on_Compare(self, node: ast.Compare) -> KernelValue:
        chains = len(node.ops) == 1 or self.folding or self.capabilities.has("comparison:chained")
        require(chains, "chained comparison is not supported")
        if len(node.ops) == 1:
            return self.operate(node.ops[0], self.value(node.left), self.value(node.comparators[0]))

        def links(left: KernelValue) -> Iterator[KernelValue]:
            for op, right in zip(node.ops, map(self.value, node.comparators), strict=True):
                yield self.operate(op, left, right)
                left = right

        return self._connected(ast.And(), links(self.value(node.left)))

    def on_BoolOp(self, node: ast.BoolOp) -> KernelValue:
        return self._connected(node.op, map(self.value, node.values))

    def _connected(self, op: ast.boolop, operands: Iterable[KernelValue]) -> KernelValue:
        """Joins the operands with `and` or `or`, and evaluates none after a constant that decides it."""
        result = operand = None
        for operand in operands:
            is_run_time = isinstance(operand, Tensor) or (isinstance(operand, Aggregate) and not self.folding)
            if is_run_time or (result is not None and not self.capabilities.folds_logic):
                result = operand if result is None else self.operate(op, result, operand)
            elif bool(operand) is isinstance(op, ast.Or):
                return operand
        return operand if result is None else result

    def operate(self, op: ast.AST, *operands: KernelValue) -> KernelValue:
        kind, first, last = type(op), operands[0], operands[-1]
        has_methods = type(first) is Aggregate or type(last) is Aggregate
        if has_methods and (result := on_aggregates(self, kind, *operands)) is not NotImplemented:
            return result
        if kind in OPERATORS and (isinstance(first, Tensor) or isinstance(last, Tensor)):
            return OPERATORS[kind](self, *operands)
        return on_constants(self, kind, *operands)

    def on_IfExp(self, node: ast.IfExp) -> KernelValue:
        condition = self.condition(node.test)
        if not isinstance(condition, Tensor):
            return self.value(node.body if condition else node.orelse)
        if self.tracing:
            return merge(condition, self.arm(node.body), self.arm(node.orelse))
        return self.choose(condition, node)

    def arm(self, node: ast.expr) -> Tensor | None:
        """The value of an arm of a run-time conditional. A call such as a store has none."""
        value = self.value(node)
        return None if value is None and isinstance(node, ast.Call) else to_tensor(value)

    def on_JoinedStr(self, node: ast.JoinedStr) -> str:
        return "".join(map(self.value, node.values))

    def on_FormattedValue(self, node: ast.FormattedValue) -> str:
        value = printed(self.value(node.value))
        if node.conversion in _CONVERSIONS:
            value = _CONVERSIONS[node.conversion](value)
        with python_errors(self.folding):
            return format(value, self.value(node.format_spec) if node.format_spec else "")

    def on_Call(self, node: ast.Call) -> KernelValue:
        callee = self.value(node.func)
        if node.args and callee == _STATIC_ASSERT and not isinstance(node.args[0], ast.Starred):
            # Triton evaluates the message only if the assertion fails, so it may make no sense otherwise.
            messages = (
                each.value if isinstance(each, ast.Constant) else ast.unparse(each) for each in node.args[1:]
            )
            arguments = [self._statically_asserted(node.args[0]), *messages]
        else:
            arguments = self.values_of(node.args)
        keywords: Scope = {}
        for keyword in node.keywords:
            value = self.value(keyword.value)
            keywords |= {keyword.arg: value} if keyword.arg else value
        if isinstance(callee, Helper):
            return self.invoke(callee, *arguments, **keywords)
        self.call = node
        try:
            return self.apply(callee, *arguments, **keywords)
        except Unevaluable as error:
            error.call = error.call or site_of(node)
            raise

    def _statically_asserted(self, condition: ast.expr) -> KernelValue:
        """It changes no value, so in a user's kernel what the reference cannot decide is left to Triton."""
        try:
            return self.value(condition)
        except Unknown:
            if not self.is_captured:
                raise
            return INFERRED

    def apply(self, callee: KernelValue, /, *arguments: KernelValue, **keywords: KernelValue) -> KernelValue:
        if isinstance(callee, Operation):
            return self._operation(callee.name, (*callee.receiver, *arguments), keywords)
        if isinstance(callee, Helper):
            return self.invoke(callee, *arguments, **keywords)
        if isinstance(callee, Aggregate):
            return self.apply(callee.attribute("__call__"), *arguments, **keywords)
        if not isinstance(callee, Builtin):
            require(callee is INFERRED or self.folding, "the value cannot be called")
            raise Unknown("the reference does not know what calling this value does")
        result = self._called(callee.function, arguments, keywords)
        return result if self.folding else frozen(result)

    def _operation(self, name: str, arguments: tuple[KernelValue, ...], keywords: Scope) -> KernelValue:
        if self.folding:
            arguments = frozen(arguments)
            keywords = {key: frozen(value) for key, value in keywords.items() if key not in FRONT_END}
        given = (*arguments, *keywords.values())
        if ForeignType in map(type, given) and not name.endswith("print"):
            raise Unknown(f"the reference does not know the type that {name} is given")
        if not self.analysing:
            if name in EXCHANGES:
                self.memory.note_exchange()
            if self.watcher:
                self.watcher.calling(name, given)
        return self._called(meaning_of(name), arguments, keywords)

    def _called(
        self, function: Callable[..., KernelValue], arguments: tuple[KernelValue, ...], keywords: Scope
    ) -> KernelValue:
        try:
            return function(self, *arguments, **keywords)
        except TypeError as error:
            if error.__traceback__ and error.__traceback__.tb_next:
                raise
            name = ast.unparse(self.call.func) if self.call else "a function"
            raise Rejected(f"{name} is miscalled ({error})") from error
