"""The rules that say "much worse": a sign in the compiled text, and an estimate that it matters."""

from dataclasses import dataclass, replace

from ..case import Case
from ..stacks.timing import Timing
from .causes import CAUSES, SPILL_BYTES, UNCOALESCED, SlowCause
from .costs import Compiled, Costs, Uncoalesced, costs_of, uncoalesced
from .model import estimate
from .signs import Sign, crosswise_sign
from .usage import Usage


@dataclass(frozen=True, eq=False)
class Side:
    case: Case
    compiled: Compiled
    usage: Usage
    """How the case runs with its loops lengthened, where it allows that.

    That longer case is the one to time.
    """
    costs: Costs

    @classmethod
    def of(cls, case: Case, compiled: Compiled, usage: Usage) -> "Side":
        return cls(case, compiled, usage, costs_of(compiled, usage))


@dataclass(frozen=True, eq=False)
class Gap:
    cause: SlowCause
    slow: Side
    fast: Side | None
    """It is None for an uncoalesced access that no sibling avoids."""
    ratio: float
    """The estimated time of the slow side over that of the fast side."""
    why: str = ""
    """Why the two mean the same."""
    waste: Uncoalesced | None = None
    timing: Timing | None = None
    untimed: str = "there is no GPU for this target"
    """Why `timing` is None."""

    @property
    def sign(self) -> Sign | None:
        """Returns None for register spills, which no line of the compiled text shows."""
        return crosswise_sign(self.waste) if self.waste else self.cause.sign

    @property
    def lines(self) -> list[str]:
        """Returns the lines of the slow kernel that show the sign."""
        if self.waste is None:
            return self.sign.lines(self.slow.compiled) if self.sign else []
        sign, module = crosswise_sign(self.waste), self.slow.compiled.module
        return [sign.line(op, module) for op in sign.find(module) if op.location == self.waste.access.place]

    @property
    def refuted(self) -> bool:
        return self.timing is not None and not self.timing.confirms

    def timed(self, timing: Timing) -> "Gap":
        return replace(self, timing=timing, untimed="")


def may_differ(slow: Compiled, fast: Compiled) -> bool:
    """Whether the first shows any sign that the second lacks. It takes no run of the reference."""
    return (
        slow.spilled >= fast.spilled + SPILL_BYTES
        or _directions(slow) != _directions(fast)
        or any(cause.sign.shows(slow, fast) for cause in CAUSES if cause.sign)
    )


def _directions(compiled: Compiled) -> set[tuple[str, tuple[int, ...], int]]:
    return {(a.kind, a.shape, a.layout.order[0]) for a in compiled.module.accesses if a.layout}


def gap_between(slow: Side, fast: Side, why: str = "") -> Gap | None:
    """Returns the gap under the first cause that explains it, however small the gap is.

    There is none if the fast side's layout only happens to suit offsets that the kernel has loaded.
    """
    if _unlucky_accesses(slow) > _unlucky_accesses(fast):
        return None
    ratio = estimate(slow.costs) / estimate(fast.costs)
    for cause in CAUSES:
        if not cause.matters(slow.costs, fast.costs):
            continue
        if cause is UNCOALESCED:
            wasted = uncoalesced(slow.compiled, slow.usage)
            if len(wasted) > len(uncoalesced(fast.compiled, fast.usage)):
                return Gap(cause, slow, fast, ratio, why, wasted[0])
        elif cause.sign is None or cause.sign.shows(slow.compiled, fast.compiled):
            return Gap(cause, slow, fast, ratio, why)
    return None


def _unlucky_accesses(side: Side) -> int:
    """Counts the uncoalesced accesses whose contiguous axis no compiler could have known."""
    wasted = uncoalesced(side.compiled, side.usage)
    return sum(side.compiled.strides.is_up_to_the_data(each.access, each.axis) for each in wasted)


def coalescing_gap(side: Side) -> Gap | None:
    """Compares a kernel with the same code under the best layout for its worst access.

    Only accesses that the IR itself shows to be contiguous are considered.
    """
    evident = {access.place for access in side.compiled.crosswise}
    for waste in uncoalesced(side.compiled, side.usage):
        if waste.access.place in evident:
            ratio = estimate(side.costs) / estimate(side.costs.coalesced(waste))
            return Gap(UNCOALESCED, side, None, ratio, waste=waste)
    return None
