"""What tells one bug from another: a failure's identity, and what its reduced kernel needs."""

from __future__ import annotations

import ast
import hashlib
from collections.abc import Iterator
from dataclasses import asdict, astuple, dataclass
from typing import Any

from ..case import Case, site_of
from ..oracle import Failure, Identity, Kind
from ..reference import Call, Dialect, Facts, survey
from .dead_code import without_dead_code
from .passes.statements import only_writing
from .size import is_literal, is_ramp

_FAMILIES = {
    "scan": "associative_scan cumsum cumprod",
    "reduction": "reduce sum max min argmax argmin xor_sum reduce_or",
    "sort": "sort topk bitonic_merge",
    "reshape": "reshape view ravel squeeze unsqueeze",
    "transpose": "trans permute",
    "join": "join interleave cat",
    "block pointer": "make_block_ptr advance",
    "descriptor": "make_tensor_descriptor load_tensor_descriptor store_tensor_descriptor",
    "random": "rand randn randint rand4x randn4x randint4x philox",
    "hint": "multiple_of max_contiguous max_constancy assume",
    **{name: name for name in ("dot", "dot_scaled", "histogram", "gather", "flip", "split", "softmax")},
}
_FAMILY_OF = {name: family for family, names in _FAMILIES.items() for name in names.split()}
_SYNTAX = {
    ast.If: "branch",
    ast.IfExp: "branch",
    ast.For: "loop",
    ast.While: "loop",
    ast.ListComp: "comprehension",
}
_STRUCTURAL = {
    *_FAMILIES,
    *_SYNTAX.values(),
    "reverse scan",
    "atomic",
    "helper",
    "num_ctas",
    "flatten",
    "warp_specialize",
}
"""Features that decide which compiler passes act. Where a kernel has any, the others are incidental."""

_UNREMARKABLE = {
    "load",
    "store",
    "arange",
    "full",
    "zeros",
    "zeros_like",
    "program_id",
    "range",
    "static_range",
}
_OPERATORS = {"USub": "negation", "Mult": "multiplication", "Div": "division", "Mod": "remainder"}
_OPERATORS |= {"Add": "addition", "Sub": "subtraction", "FloorDiv": "division", "LShift": "shift"}
_OPERATORS |= {
    "RShift": "shift",
    "BitAnd": "and",
    "BitOr": "or",
    "BitXor": "xor",
    "Invert": "not",
    "Not": "not",
}


@dataclass(frozen=True)
class Signature:
    identity: Identity
    features: frozenset[str]

    @classmethod
    def of_suspect(cls, failure: Failure, dialect: Dialect) -> Signature:
        """Before reduction: every feature that reaches the wrong output."""
        case = failure.case
        if _decisive(failure.identity):
            return cls(failure.identity, frozenset())
        if failure.mismatch:
            case = without_dead_code(only_writing(case, failure.mismatch.buffer))
        return cls(failure.identity, frozenset(features(case, survey(case, dialect))))

    @classmethod
    def of_reduced(cls, failure: Failure, dialect: Dialect) -> Signature:
        found = frozenset(features(failure.case, survey(failure.case, dialect)))
        return cls(failure.identity, found)

    @property
    def decisive(self) -> bool:
        """Whether the identity alone tells the bug, as an assertion does."""
        return _decisive(self.identity)

    @property
    def essential(self) -> list[str]:
        return sorted(self.features & _STRUCTURAL or self.features)

    @property
    def id(self) -> str:
        """The same for the same bug in every campaign."""
        if self.identity.standing:
            return f"interpreter-{self.identity.standing}"
        key = repr((*map(str, astuple(self.identity)), [] if self.decisive else self.essential))
        return f"{self.identity.kind}-{hashlib.sha256(key.encode()).hexdigest()[:8]}"

    def may_explain(self, suspect: Signature) -> bool:
        return self.identity == suspect.identity and (self.decisive or self.features <= suspect.features)

    def dump(self) -> dict[str, Any]:
        return {**asdict(self.identity), "features": sorted(self.features)}

    @classmethod
    def load(cls, stored: dict[str, Any]) -> Signature:
        identity = Identity(Kind(stored["kind"]), stored["place"], stored["cause"], stored["standing"])
        return cls(identity, frozenset(stored["features"]))


def _decisive(identity: Identity) -> bool:
    return bool(identity.cause or identity.standing)


def features(case: Case, facts: Facts) -> Iterator[str]:
    program = case.program
    if case.launch.options.get("num_ctas", 1) != 1:
        yield "num_ctas"
    if len(program.functions.keys() - facts.combiners) > 1:
        yield "helper"
    for node in program.nodes:
        if is_ramp(node) or is_literal(node) or not facts.visited(node):
            continue
        if type(node) in _SYNTAX:
            yield _SYNTAX[type(node)]
        elif call := facts.calls.get(site_of(node)):
            yield from _call_features(call, facts)
        elif isinstance(node, ast.Compare):
            yield "comparison"
        elif (
            isinstance(node, ast.BinOp | ast.UnaryOp | ast.AugAssign) and type(node.op).__name__ in _OPERATORS
        ):
            tile = facts.tile(node.target if isinstance(node, ast.AugAssign) else node)
            if tile and not tile.dtype.is_pointer:
                yield f"{'float' if tile.dtype.is_float else 'integer'} {_OPERATORS[type(node.op).__name__]}"


def _call_features(call: Call, facts: Facts) -> Iterator[str]:
    arguments = call.arguments
    family = _FAMILY_OF.get(call.name, "atomic" if call.name.startswith("atomic") else call.name)
    if family == "scan" and facts.const(arguments.get("reverse")):
        yield "reverse scan"
    elif family == "cast":
        ends = facts.tile(arguments["input"]), facts.tile(call.node)
        narrow = [t.dtype for t in ends if t and t.dtype.is_float and t.dtype.bits < 32]
        yield (
            "cast"
            if not narrow
            else "float8 cast"
            if any(t.is_fp8 for t in narrow)
            else f"{narrow[0].name} cast"
        )
    elif family not in _UNREMARKABLE:
        yield family
    yield from (option for option in ("flatten", "warp_specialize") if facts.const(arguments.get(option)))
