"""The meaning of kernel syntax, apart from run-time control flow."""

from __future__ import annotations

import ast
import operator
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, TypeAlias

from ..case import Array, Case, Constexpr, DType, Scalar, dtypes, site_of
from ..case.syntax import is_constexpr, unspecialised
from .aggregates import constructor
from .attributes import GLOBALS, Builtin, Operation, attribute, subscript
from .dialect import Dialect
from .errors import Rejected, Unevaluable, Unknown, require
from .ops import OPERATORS, Range, constant, convert, to_tensor
from .ops.logic import invert
from .predication import Predicates, merge
from .run import OPERATIONS, Helper, Run
from .values import Tensor, Value

Scope: TypeAlias = dict[str, Value]

_FOLDED_TRIPS = 10_000

_PYTHON: dict[type[ast.AST], Callable[..., Value]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Not: operator.not_,
}


class Return(Exception):
    def __init__(self, value: Value) -> None:
        self.value = value


class Walker(Run):
    """Subclasses say what run-time branches and loops do: take them, or visit each part once."""

    _HANDLERS: ClassVar[dict[type[ast.AST], Callable[[Any, Any], Any]]] = {}

    def __init_subclass__(cls) -> None:
        names = (name.removeprefix("on_") for name in dir(cls) if name.startswith("on_"))
        cls._HANDLERS = {getattr(ast, name): getattr(cls, f"on_{name}") for name in names}

    def __init__(self, case: Case, dialect: Dialect, contended: dict[str, Array]) -> None:
        super().__init__(case.launch, dialect, contended)
        self.case = case
        self.globals = GLOBALS | {name: Helper(node) for name, node in case.program.functions.items()}
        self.scope: Scope = self.globals
        self._depth = 0
        self._predicates = Predicates()

    @abstractmethod
    def branch(self, condition: Tensor, node: ast.If) -> None: ...

    @abstractmethod
    def choose(self, condition: Tensor, node: ast.IfExp) -> Value: ...

    @abstractmethod
    def loop(self, bounds: Range, node: ast.For) -> None: ...

    @abstractmethod
    def repeat(self, node: ast.While) -> None: ...

    def kernel_arguments(self) -> Scope:
        """The kernel's parameters as the JIT binds them. Module-level constants are set on the way."""
        program, launch = self.case.program, self.case.launch
        self.block([node for node in program.tree.body if not isinstance(node, ast.FunctionDef)])
        arguments: Scope = dict(self.memory.pointers())
        kept = unspecialised(program.kernel)
        for parameter in program.kernel.args.args:
            argument = launch.get(parameter.arg)
            if isinstance(argument, Constexpr):
                arguments[argument.name] = argument.value
            elif isinstance(argument, Scalar):
                arguments[argument.name] = self._scalar(argument, parameter, argument.name not in kept)
        return arguments

    def _scalar(self, scalar: Scalar, parameter: ast.arg, specialised: bool) -> Value:
        value = scalar.value
        annotated = parameter.annotation and self.value(parameter.annotation)
        if isinstance(annotated, DType):
            return constant(value, annotated)
        if type(value) is not int:
            return constant(value, dtypes.int1 if isinstance(value, bool) else dtypes.float32)
        if value == 1 and specialised:
            return 1
        fitting = (t for t in (dtypes.int32, dtypes.int64, dtypes.uint64) if t.min <= value <= t.max)
        return constant(value, next(fitting))

    def invoke(self, helper: Helper, /, *arguments: Value, **keywords: Value) -> Value:
        definition = helper.definition
        names = [parameter.arg for parameter in definition.args.args]
        defaults = dict(zip(reversed(names), reversed(definition.args.defaults), strict=False))
        scope = {name: self.value(node) for name, node in defaults.items()}
        scope |= dict(zip(names, arguments, strict=False)) | keywords
        require(len(arguments) <= len(names) and set(scope) == set(names), f"{definition.name} is miscalled")
        require(self._depth < 32, "helpers call each other without end")
        outer = self.scope, self.statement, self._predicates, self._depth, self.folding
        self.scope, self._predicates, self._depth = scope, Predicates(), self._depth + 1
        self.folding = helper.is_constexpr
        try:
            return self._predicates.result(self.function_body(definition))
        finally:
            self.scope, self.statement, self._predicates, self._depth, self.folding = outer

    def function_body(self, definition: ast.FunctionDef) -> Value:
        try:
            self.block(definition.body)
        except Return as returned:
            return returned.value
        return None

    def block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            self.statement = statement
            try:
                self.execute(statement)
            except Unevaluable as error:
                error.site = error.site or site_of(statement)
                raise

    def execute(self, statement: ast.stmt) -> None:
        self._HANDLERS.get(type(statement), Walker._unknown)(self, statement)

    def value(self, node: ast.expr) -> Value:
        return self._HANDLERS.get(type(node), Walker._unknown)(self, node)

    def _unknown(self, node: ast.AST) -> None:
        raise Unknown(f"the reference does not know Python's {type(node).__name__}")

    def condition(self, node: ast.expr) -> Tensor | bool:
        value = self.value(node)
        if not isinstance(value, Tensor):
            return bool(value)
        require(not value.shape, "a condition must be a scalar")
        return convert(value, dtypes.int1)

    # Statements

    def on_Pass(self, node: ast.Pass) -> None:
        pass

    def on_Expr(self, node: ast.Expr) -> None:
        self.value(node.value)

    def on_Assign(self, node: ast.Assign) -> None:
        require(len(node.targets) == 1, "chained assignment is not supported")
        self._assign(node.targets[0], self._held(self.value(node.value)))

    def on_AnnAssign(self, node: ast.AnnAssign) -> None:
        require(node.value, "a declaration needs a value")
        value = self.value(node.value)  # type: ignore[arg-type]
        self._assign(node.target, value if is_constexpr(node.annotation) else self._held(value))

    def on_AugAssign(self, node: ast.AugAssign) -> None:
        result = self._operate(node.op, self.value(node.target), self.value(node.value))
        self._assign(node.target, self._held(result))

    def _held(self, value: Value) -> Value:
        """What a variable holds after assignment: numbers become typed scalars."""
        if isinstance(value, tuple):
            return tuple(map(self._held, value))
        return to_tensor(value) if isinstance(value, int | float) and not self.folding else value

    def _assign(self, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Name):
            self.scope[target.id] = value
        elif isinstance(target, ast.Tuple | ast.List):
            require(isinstance(value, tuple) and len(value) == len(target.elts), "cannot unpack the value")
            for element, item in zip(target.elts, value, strict=True):
                self._assign(element, item)
        else:
            raise Rejected("only names can be assigned")

    def on_Return(self, node: ast.Return) -> None:
        raise Return(node.value and self._held(self.value(node.value)))

    def on_If(self, node: ast.If) -> None:
        condition = self.condition(node.test)
        if not isinstance(condition, Tensor):
            self.block(node.body if condition else node.orelse)
        elif self.tracing:
            self._both_arms(condition, node)
        else:
            self.branch(condition, node)

    def _both_arms(self, condition: Tensor, node: ast.If) -> None:
        outer, predicates, open_ends = self.scope, self._predicates, []
        for lanes, body in ((condition, node.body), (invert(condition), node.orelse)):
            self.scope = dict(outer)
            predicates.path.append(lanes)
            try:
                self.block(body)
                open_ends.append(self.scope)
            except Return as early:
                predicates.leave(early.value)
            predicates.path.pop()
        if not open_ends:
            raise Return(predicates.returns.pop()[1])
        then, otherwise = open_ends[0], open_ends[-1]
        self.scope = {
            name: merge(condition, then[name], otherwise[name]) for name in then if name in otherwise
        }

    def on_While(self, node: ast.While) -> None:
        if not self.folding:
            self.not_in_combiner("loops")
            return self.repeat(node)
        for _ in range(_FOLDED_TRIPS):
            if not self.value(node.test):
                return None
            self.block(node.body)
        raise Rejected("a compile-time loop does not end")

    def on_Assert(self, node: ast.Assert) -> None:
        OPERATIONS["static_assert" if self.folding else "device_assert"](self, self.value(node.test))

    def on_ClassDef(self, node: ast.ClassDef) -> None:
        fields = (field for field in node.body if isinstance(field, ast.AnnAssign))
        defaults = {ast.unparse(field.target): self.value(field.value) for field in fields if field.value}
        self.scope[node.name] = constructor(node, defaults)

    def on_For(self, node: ast.For) -> None:
        bounds = self.value(node.iter)
        require(isinstance(node.target, ast.Name) and not node.orelse, "a loop takes one name and no else")
        if isinstance(bounds, range):
            for index in bounds:
                self._assign(node.target, index)
                self.block(node.body)
            return
        require(isinstance(bounds, Range), "a loop needs range, tl.range or tl.static_range")
        self.not_in_combiner("loops")
        self.loop(bounds, node)
        self.scope.pop(node.target.id, None)  # type: ignore[attr-defined]

    # Expressions

    def on_Constant(self, node: ast.Constant) -> Value:
        return node.value

    def on_Name(self, node: ast.Name) -> Value:
        if node.id in self.scope:
            return self.scope[node.id]
        require(node.id in self.globals, f"{node.id} is not defined")
        return self.globals[node.id]

    def on_Tuple(self, node: ast.Tuple | ast.List) -> Value:
        return tuple(self._values(node.elts))

    on_List = on_Tuple

    def _values(self, nodes: list[ast.expr]) -> list[Value]:
        values: list[Value] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                values.extend(self.value(node.value))
            else:
                values.append(self.value(node))
        return values

    def on_ListComp(self, node: ast.ListComp) -> Value:
        require(len(node.generators) == 1, "a comprehension takes one `for`")
        generator, outer = node.generators[0], self.scope
        items, results = self.value(generator.iter), []
        require(isinstance(items, tuple), "a comprehension runs over a tuple")
        self.scope = dict(outer)
        for item in items:
            self._assign(generator.target, item)
            if all(self.value(test) for test in generator.ifs):
                results.append(self.value(node.elt))
        self.scope = outer
        return tuple(results)

    def on_Slice(self, node: ast.Slice) -> Value:
        return slice(*(part and self.value(part) for part in (node.lower, node.upper, node.step)))

    def on_Subscript(self, node: ast.Subscript) -> Value:
        return subscript(self, self.value(node.value), self.value(node.slice))

    def on_Attribute(self, node: ast.Attribute) -> Value:
        return attribute(self, self.value(node.value), node.attr)

    def on_BinOp(self, node: ast.BinOp) -> Value:
        return self._operate(node.op, self.value(node.left), self.value(node.right))

    def on_UnaryOp(self, node: ast.UnaryOp) -> Value:
        return self._operate(node.op, self.value(node.operand))

    def on_Compare(self, node: ast.Compare) -> Value:
        require(len(node.ops) == 1, "chained comparison is not supported")
        return self._operate(node.ops[0], self.value(node.left), self.value(node.comparators[0]))

    def on_BoolOp(self, node: ast.BoolOp) -> Value:
        result = self.value(node.values[0])
        for operand in node.values[1:]:
            if isinstance(result, Tensor):
                result = OPERATORS[type(node.op)](self, result, self.value(operand))
            elif bool(result) is isinstance(node.op, ast.And):
                result = self.value(operand)
        return result

    def _operate(self, op: ast.AST, *operands: Value) -> Value:
        kind = type(op)
        if kind in OPERATORS and (isinstance(operands[0], Tensor) or isinstance(operands[-1], Tensor)):
            return OPERATORS[kind](self, *operands)
        try:
            return _PYTHON[kind](*operands)
        except (KeyError, TypeError, ValueError, ArithmeticError) as error:
            raise Rejected(f"{kind.__name__} does not apply here ({error})") from error

    def on_IfExp(self, node: ast.IfExp) -> Value:
        condition = self.condition(node.test)
        if not isinstance(condition, Tensor):
            return self.value(node.body if condition else node.orelse)
        if self.tracing:
            return merge(condition, to_tensor(self.value(node.body)), to_tensor(self.value(node.orelse)))
        return self.choose(condition, node)

    def on_JoinedStr(self, node: ast.JoinedStr) -> Value:
        """Only messages are formatted, and nothing reads them."""
        return ""

    def on_Call(self, node: ast.Call) -> Value:
        callee = self.value(node.func)
        arguments = self._values(node.args)
        keywords = {str(keyword.arg): self.value(keyword.value) for keyword in node.keywords}
        if isinstance(callee, Helper):
            return self.invoke(callee, *arguments, **keywords)
        if isinstance(callee, Operation):
            function, arguments = OPERATIONS[callee.name], [*callee.receiver, *arguments]
        else:
            require(isinstance(callee, Builtin), "the value cannot be called")
            function = callee.function
        self.call = node
        try:
            return function(self, *arguments, **keywords)
        except TypeError as error:
            if error.__traceback__ and error.__traceback__.tb_next:
                raise
            raise Rejected(f"{ast.unparse(node.func)} is miscalled ({error})") from error
