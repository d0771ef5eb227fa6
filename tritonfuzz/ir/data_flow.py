"""Which values of a function another may have been computed from."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

from .syntax import IrOperation

_PASSES_ON = re.compile(r"arith\.constant|tt\.(splat|broadcast|expand_dims|make_range)|ub\.poison")
_REARRANGES = re.compile(r"tt\.(reshape|trans|join|split|cat)|ttg\.convert_layout")
_WRITES_GLOBAL_MEMORY = re.compile(
    r"(tt|amdg)\.\w*(store|atomic|scatter|_reduce)|local_to_global|tma_(scatter|reduce)"
)


def passes_on(op: IrOperation) -> bool:
    """Whether it only repeats a constant or its operand, so that a wrong result is another's doing."""
    return bool(_PASSES_ON.fullmatch(op.name))


def rearranges(op: IrOperation) -> bool:
    """Whether it only moves its operands' elements, to places that depend on no data."""
    return bool(_REARRANGES.fullmatch(op.name))


def writes_global_memory(op: IrOperation) -> bool:
    return bool(_WRITES_GLOBAL_MEMORY.search(op.name))


def is_elementwise(op: IrOperation) -> bool:
    return op.name.startswith(("arith.", "math.")) or op.name == "tt.addptr"


class DataFlow:
    """It errs towards dependence: all that enters a region may reach all that leaves it.

    Any operand of a branch may reach any argument of its targets. Sibling regions may use one name for two
    values, which then count as one.
    """

    def __init__(self, function: IrOperation) -> None:
        self._sources: defaultdict[str, list[str]] = defaultdict(list)
        labelled = {block.label: block for block in function.regions[0]}
        for op in function.walk():
            for value in (each for to in op.successors if to in labelled for each in labelled[to].arguments):
                self._sources[value] += op.operands
            blocks = [block for region in op.regions for block in region]
            yielded = [value for block in blocks for last in block.operations[-1:] for value in last.operands]
            typed = zip(op.operands, op.operand_types, strict=True)
            memories = [value for value, type in typed if type.kind == "memdesc"]
            entering = [value for block in blocks for value in block.arguments] if op is not function else []
            for value in (*op.results, *entering, *memories):
                self._sources[value] += [*op.operands, *yielded]
            # A write to a view of a memory is one to the memory.
            for value in memories if op.name.startswith("ttg.memdesc") else ():
                self._sources[value] += op.results

    def upstream(self, values: Iterable[str], barrier: Collection[str] = ()) -> set[str]:
        """Returns the values, and all that they depend on along paths that avoid `barrier`."""
        reached, pending = set(), list(values)
        while pending:
            if (value := pending.pop()) not in reached and value not in barrier:
                reached.add(value)
                pending += self._sources[value]
        return reached
