"""A grammar of Python's statements and expressions over a few integers, for the rules that test scopes.

Any binder may take any live name, and an expression with a side effect may stand wherever one is allowed.
Every loop makes at most three trips, whatever the variables hold.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from ..kernel import BlockKind, CodeBlock, KernelBuilder

_STATEMENTS = ("assign", "update", "unpack", "if", "for", "for", "unrolled", "while", "comprehension", "bare")
_EXPRESSIONS = ("operator", "choice", "call", "walrus", "element", "extreme")
_NEEDS = {"comprehension": "comprehension", "walrus": "walrus", "element": "tuple"}
_DEEPEST = 2


class ScriptWriter:
    """Writes statements on int32 scalars, and folds what they compute into the variable `total`.

    Each script draws only a few constructs, so that a bug in one does not mask the others. Half of the
    scripts reuse no name, since a release with one bug of scoping would otherwise fail on most of them.
    """

    def __init__(self, k: KernelBuilder, total: str, variables: list[str], effects: list[str]) -> None:
        self._k, self._total, self._variables, self._effects = k, total, variables, effects
        self._constants: list[str] = []
        """The names that may be read but not assigned."""
        self._statements = self._some(_STATEMENTS, k.pick((1, 2, 3)))
        self._expressions = self._some(_EXPRESSIONS, k.pick((1, 2)))
        self._reuses_names = k.chance(0.5)
        self._depth = 0

    def _some(self, kinds: tuple[str, ...], count: int) -> list[str]:
        offered = [kind for kind in kinds if kind not in _NEEDS or self._k.capabilities.has(_NEEDS[kind])]
        return [self._k.pick(offered) for _ in range(count)]

    def _variable(self) -> str:
        return self._k.pick(self._variables)

    def _binder(self, *others: str) -> str:
        """Returns the name for a loop, a comprehension or a parameter to bind: a new one, or a live one."""
        if self._reuses_names and self._k.chance(0.7):
            return self._k.pick([*self._variables, *others])
        return self._k.name("j")

    @contextmanager
    def _bound(self, name: str, assignable: bool) -> Iterator[None]:
        outer = self._variables, self._constants
        self._variables, self._constants = ([each for each in names if each != name] for names in outer)
        (self._variables if assignable else self._constants).append(name)
        yield
        self._variables, self._constants = outer

    # Expressions

    def _leaf(self) -> str:
        k = self._k
        if self._effects and k.chance(0.5):
            return k.pick(self._effects)
        return (
            k.pick(("1", "2", "7", "(-3)")) if k.chance(0.15) else k.pick(self._variables + self._constants)
        )

    def _value(self, depth: int = 2, assigns: bool = True) -> str:
        k = self._k
        if not depth or k.chance(0.25):
            return self._leaf()

        def part() -> str:
            return self._value(depth - 1 if k.chance(0.2) else 0, assigns)

        match k.pick(("operator", *self._expressions, *self._expressions)):
            case "choice":
                return f"({part()} if {self._test(depth - 1, assigns)} else {part()})"
            case "call":
                return self._call([part() for _ in range(k.pick((2, 3)))])
            case "walrus" if assigns:
                return f"({self._variable()} := {part()} + 1)"
            case "element":
                return f"({part()}, {part()})[{k.pick((0, 1, -1))}]"
            case "extreme":
                return f"{k.pick(('min', 'max'))}({self._variable()}, {part()})"
        return f"({part()} {k.pick(('-', '* 3 +', '^'))} {part()})"

    def _test(self, depth: int = 1, assigns: bool = True) -> str:
        """Returns a run-time condition."""
        k = self._k

        def comparison() -> str:
            other = self._value(depth if k.chance(0.25) else 0, assigns)
            return f"{self._variable()} {k.pick(('<', '>=', '!='))} {other}"

        match k.pick(("parity", "parity", "comparison", "logic", "chain")):
            case "comparison":
                return comparison()
            case "logic":
                return f"{k.pick(('', 'not '))}{comparison()} {k.pick(('and', 'or'))} {comparison()}"
            case "chain" if k.capabilities.has("comparison:chained"):
                return f"{self._leaf()} {k.pick(('<', '!='))} {comparison()}"
        return f"({self._variable()} + {self._leaf()}) & 1 == 0"

    def _call(self, given: list[str]) -> str:
        """Calls a helper that assigns to a parameter. Arguments go by position or, in any order, by name."""
        k = self._k
        names = list(dict.fromkeys([*(self._binder() for _ in given), "a", "b"]))[: len(given)]
        first, last = names[0], names[-1]
        body = [f"{first} = {first} * 11 + {last}", f"return {' - '.join(names)} * 5"]
        split = k.choices.below(len(given) + 1)
        named = [f"{name}={value}" for name, value in zip(names[split:], given[split:], strict=True)]
        return f"{k.define('weigh', names, body)}({', '.join(given[:split] + k.choices.shuffled(named))})"

    # Statements

    def write(self, count: int) -> None:
        for _ in range(count):
            self._statement(self._k.pick(self._statements))
        self._observe(self._value())

    def _observe(self, value: str) -> None:
        self._k.emit(f"{self._total} = {self._total} * 3 + {value}")

    def _block(self, header: str, continued: bool = False, last: str = "") -> None:
        k = self._k
        self._depth += 1
        with k.nested(header, CodeBlock(BlockKind.BRANCH), continued):
            if k.chance(0.7):
                self._statement(k.pick(("assign", "update", *self._statements)))
            self._observe(self._leaf())
            if last:
                k.emit(last)
        self._depth -= 1

    def _statement(self, kind: str) -> None:
        k, nests = self._k, self._depth < _DEEPEST
        match kind:
            case "update":
                k.emit(f"{self._variable()} {k.pick('+-*^|')}= {self._value()}")
            case "unpack":
                self._unpack()
            case "bare":
                k.emit(self._value())
            case "comprehension":
                self._comprehension()
            case "if" if nests:
                headers = [f"if {self._test()}:", f"elif {self._test()}:"][: k.pick((1, 1, 2))]
                headers += ["else:"] if k.chance(0.4) else []
                for place, header in enumerate(headers, 1):
                    self._block(header, continued=place < len(headers))
            case "for" if nests:
                self._loop()
            case "unrolled" if nests and len(self._variables) > 1:
                self._unrolled()
            case "while" if nests:
                k.emit(f"{(made := k.name('made'))} = 0")
                self._block(f"while {made} < {self._value()} & 3:", last=f"{made} += 1")
            case _:
                typed = k.capabilities.has("assignment:annotated") and k.chance(0.25)
                k.emit(f"{self._variable()}{': tl.int32' if typed else ''} = {self._value()}")

    def _unpack(self) -> None:
        k = self._k
        forms = ["{}, {}", "{}, {}", "{}, {}, {}"]
        forms += ["({}, {}), {}", "{}, ({}, {})"] if k.capabilities.has("tuple:nested") else []
        form = k.pick(forms)
        targets, values = zip(*((self._variable(), self._value()) for _ in range(3)), strict=True)
        k.emit(f"{form.format(*targets)} = {form.format(*values)}")

    def _loop(self) -> None:
        k, end = self._k, f"{self._value()} & 3"
        bounds = k.pick(("{0}", "{0}", "0, {0}", "{1} & 1, {0}", "{0}, {1} & 1, -1", "0, {0}, ({1} & 1) + 1"))
        over = f"{k.pick(('range', 'range', 'tl.range'))}({bounds.format(end, self._leaf())})"
        with self._bound(name := self._binder(), assignable=True):
            self._block(f"for {name} in {over}:")

    def _unrolled(self) -> None:
        k, name = self._k, self._binder()
        start, step, was_live = k.choices.integer(-3, 3), k.pick((1, 2, -1, -3)), name in self._variables
        with self._bound(name, assignable=False):
            self._block(
                f"for {name} in tl.static_range({start}, {start + k.pick((2, 1, 3)) * step}, {step}):"
            )
        # The name now holds a constexpr, and an assignment makes it an int32 again.
        k.emit(f"{name} = {name} + 1") if was_live else self._observe(name)

    def _comprehension(self) -> None:
        k, parts = self._k, self._k.name("parts")
        items = ", ".join(self._value(assigns=False) for _ in range(k.pick((2, 3))))
        with self._bound(name := self._binder(self._total), assignable=True):
            k.emit(f"{parts} = [{name} * 2 + {self._value(assigns=False)} for {name} in ({items})]")
        self._observe(f"{parts}[0] - {parts}[-1] * 2")
