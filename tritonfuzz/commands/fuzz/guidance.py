"""Spending a campaign's time where the compiler still shows something new.

A variant's reward is how rare its features are: the compiler's lines that it reached, the features of its
compiled code, and those of its failures. Its makers are the source, seed, rules and mutations that made it.
Each maker is weighted by the recent reward of its variants for each second that they took. The
`Forecaster` learns from the same rewards which of several drawn variants is worth compiling.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import astuple, dataclass

from ...case import Language
from ...choices import Choices
from ...engine import Store, TaskResult
from ...generator import RULES
from ...generator.gluon import GLUON_RULES
from ...lines import Line
from .forecast import Forecaster
from .plan import Plan, Source
from .siblings import Siblings
from .task import Feedback
from .variants import KEPT, NEIGHBOUR, SIBLING, SPLICED, Guide

UNGUIDED = 200
"""So many of a folder's first variants are unguided.

They give the first figures, and keep short runs repeatable.
"""

_ALL = "all"
_FAILURE = "failure "
_FEATURE_WORTH, _FAILURE_WORTH = 0.5, 8
_LINE = "line "
_MOST_FOR_LINES = 12
"""A campaign's first variants reach thousands of new lines, which says nothing of their makers."""
_SELDOM = 2
"""A variant is kept if it reaches a line that no more than so many have reached, itself included."""
_UNGUIDED_IN_FOCUS = 30
_NEAR_WORTH = 0.25
"""What a line near the focus is worth, against one in it."""
_OUT_OF_FOCUS = 0.05
"""Under a focus, all else keeps this share of its worth. It leads the way until a variant comes close."""
_SELDOM_IN_FOCUS = 0.1
"""Under a focus, a variant is kept if it reaches a line that no more than this share of them does."""
_DIFFERENCE, _SELDOM_DIFFERING = "a difference between the stacks", 0.25
"""While no more than this share of a diff's variants compile to other code, that is a focus like a line."""
_DIFFERING_PARENTS, _MOST_USES_OF_DIFFERING = 0.75, 20
"""So many parents are then taken from those that differ, which a tournament among all would seldom meet."""
_RARE = 8
"""A feature that has been seen more often is worth nothing."""
_DECAY = 0.97
_REVISION = 50
"""The rewards decay, and the weights are computed again, after this many variants."""
_PRIOR_SECONDS = 2.0
"""Each maker starts as if it had earned the average reward for this long."""
_MOST_FACTOR = 4.0
_SHARPNESS_IN_FOCUS = 3
"""Weights are raised to this power, since a variant's dozen makers dilute the effect of each. With no focus
they are not: what a maker has just reached is no longer new, so its reward overstates its next."""
_CURIOSITY = 3
"""A rule that has never been drawn weighs so much more, which falls off as it is."""
_MOST_KEPT = 500
_MOST_BYTES = 100_000
"""The limit on the size of a kept case."""
_TOURNAMENT = 8
_SHARES = {"": 0.72, KEPT: 0.04, "source/bred": 0.12, NEIGHBOUR: 0.08, SPLICED: 0.04}
"""How variants are drawn. The empty name stands for a fresh draw."""
_SHARES_IN_FOCUS = {"": 0.33, KEPT: 0.08, "source/bred": 0.29, NEIGHBOUR: 0.2, SPLICED: 0.1}
_RULES = [f"rule/{rule.name}" for rule in (*RULES, *GLUON_RULES)]
_LEAST_SEEDS = 0.125
"""Mutated seeds keep this share of the variants, since they alone are like the kernels of users."""
_SEED_PARTNERS = 0.3
"""The share of splices that take a seed, and not a second kept case."""


@dataclass
class _Kept:
    features: list[str]
    """The rarest features that the case has."""
    rules: list[str]
    scope: str
    """What the run that found it drew from. A run that is asked for something else drops it."""
    uses: int = 0


def _read_pay(stored: Mapping[str, list[float]]) -> dict[str, list[float]]:
    return {name: [float(reward), float(seconds)] for name, (reward, seconds) in stored.items()}


def _named(line: Line) -> str:
    return f"{_LINE}{line.file}:{line.number}"


class Guidance:
    def __init__(self, plan: Plan, store: Store) -> None:
        self._store, self._scope = store, f"{plan.source} {sorted(plan.kernels)} {plan.corpus}"
        if plan.languages != frozenset(Language):
            self._scope += f" {min(plan.languages)}"
        self._counts = Counter(store.features())
        self._changed: set[str] = set()
        self.features = sum(not name.startswith((_FAILURE, _LINE)) for name in self._counts)
        self._rewards: dict[str, list[float]] = store.get("pay", {}, _read_pay)
        """The reward and the seconds of each maker's recent variants."""
        self._forecaster: Forecaster = store.get("traits", {}, Forecaster)
        self._kept = store.kept(_Kept)
        for id in [id for id, kept in self._kept.items() if kept.scope != self._scope]:
            self._drop(id)
        self._plan, self._siblings = plan, Siblings(plan, store)
        self._factors: dict[str, float] = {}
        self._noted = self._differing = 0
        self._is_screening = False
        """Whether this is a diff in which few variants differ. One kernel of each rare kind then suffices."""
        self._worth: dict[str, float] = {}
        """The lines in focus and near it."""
        self._in_focus: Counter[str] = Counter()
        """How many of this run's variants have reached each of those."""
        self._revise()

    @property
    def lines(self) -> Iterator[Line]:
        """The lines that variants have reached, in all runs on this stack."""
        places = (name.removeprefix(_LINE).rpartition(":") for name in self._counts if name.startswith(_LINE))
        return (Line(file, int(number)) for file, _, number in places)

    def focus_on(self, lines: Iterable[Line], near: Iterable[Line]) -> None:
        self._worth = dict.fromkeys(map(_named, near), _NEAR_WORTH) | dict.fromkeys(map(_named, lines), 1.0)

    def note(self, index: int, feedback: Feedback, result: TaskResult[Feedback]) -> Mapping[str, int]:
        """Learns from a variant, and returns the statistics to add."""
        failures = {f"{_FAILURE}{record.key.identity}" for record in result.failures}
        new = [name for name in feedback.coverage if name not in self._counts]
        reward = _FEATURE_WORTH * self._count(feedback.coverage) ** 0.5 + _FAILURE_WORTH * self._count(
            failures
        )
        lines = set(map(_named, feedback.lines))
        new_lines = sum(name not in self._counts for name in lines)
        reward += min(self._count(lines) ** 0.5, _MOST_FOR_LINES)
        rare = sorted((name for name in lines if self._counts[name] <= _SELDOM), key=self._by_rarity) + new
        self._note_difference(feedback.differs)
        if self._worth:
            closeness, seldom = self._in_the_focus(lines | ({_DIFFERENCE} if feedback.differs else set()))
            reward, rare = closeness + _OUT_OF_FOCUS * reward, seldom + rare
        seconds = sum(result.seconds.values())
        self._forecaster.note(feedback.traits, reward, seconds)
        for maker in (_ALL, *feedback.makers):
            earned = self._rewards.setdefault(maker, [0.0, 0.0])
            earned[0] += reward
            earned[1] += min(seconds, 2)
        self.features += len(new)
        if rare and 0 < len(feedback.packed) < _MOST_BYTES and not failures:
            rules = [maker[5:] for maker in feedback.makers if maker.startswith("rule/")]
            self._keep(index, _Kept(rare[:8], rules, self._scope), feedback.packed)
        self._noted += 1
        if not self._noted % _REVISION:
            self._revise()
        tallies = {"applied": 1, "unsupported": result.counts["unsupported"], "failed": bool(failures)}
        tallies |= {"new_features": len(new), "new_lines": new_lines}
        return {f"by/{maker}/{name}": n for maker in feedback.makers for name, n in tallies.items() if n}

    def note_cause(self, makers: Iterable[str], cause: str) -> None:
        """Rewards a failure that has no telling message, once triage has said where it goes wrong."""
        reward = _FAILURE_WORTH * self._count({_FAILURE + cause}) * (_OUT_OF_FOCUS if self._worth else 1)
        for maker in (_ALL, *makers):
            self._rewards[maker][0] += reward

    def _note_difference(self, differs: bool | None) -> None:
        """Between two releases nearly all code differs, and the usual rewards serve best."""
        self._differing += bool(differs)
        self._is_screening = differs is not None and self._differing <= _SELDOM_DIFFERING * (self._noted + 1)
        if self._is_screening and self._differing:
            self._worth[_DIFFERENCE] = _MOST_FOR_LINES
        else:
            self._worth.pop(_DIFFERENCE, None)

    def _by_rarity(self, name: str) -> tuple[int, str]:
        return self._in_focus[name] or self._counts[name], name

    def _in_the_focus(self, lines: set[str]) -> tuple[float, list[str]]:
        """Returns a reward and the seldom lines. The variants that reach a line share its worth."""
        watched = lines & self._worth.keys()
        self._in_focus.update(watched)
        seldom = [
            name for name in watched if self._in_focus[name] <= _SELDOM + _SELDOM_IN_FOCUS * self._noted
        ]
        closeness = sum(self._worth[name] / self._in_focus[name] for name in watched)
        return min(closeness, _MOST_FOR_LINES), sorted(seldom, key=self._by_rarity)

    def _count(self, features: frozenset[str] | set[str]) -> float:
        rare = [name for name in features if self._counts[name] < _RARE]
        self._counts.update(rare)
        self._changed.update(rare)
        return sum(1 / self._counts[name] ** 2 for name in rare)

    def _keep(self, id: int, kept: _Kept, packed: bytes) -> None:
        if len(self._kept) >= _MOST_KEPT:
            self._drop(min(self._kept, key=self._promise))
        self._kept[id] = kept
        self._store.put_kept(id, astuple(kept), packed)

    def _drop(self, id: int) -> None:
        del self._kept[id]
        self._store.drop_kept(id)

    def _promise(self, id: int) -> float:
        kept = self._kept[id]
        return sum(map(self._promise_of_feature, kept.features)) / (1 + kept.uses)

    def _promise_of_feature(self, name: str) -> float:
        worth = self._worth[name] / _OUT_OF_FOCUS if name in self._worth else 1
        return worth / self._counts.get(name, 1)

    def _revise(self) -> None:
        reward, seconds = self._rewards.get(_ALL, (0, 0))
        if not reward or not seconds:
            return
        average, factors = reward / seconds, {}
        for maker, earned in self._rewards.items():
            factor = (earned[0] / average + _PRIOR_SECONDS) / (earned[1] + _PRIOR_SECONDS)
            factor **= _SHARPNESS_IN_FOCUS if self._worth else 1
            factors[maker] = min(max(factor, 1 / _MOST_FACTOR), _MOST_FACTOR)
            earned[:] = _DECAY * earned[0], _DECAY * earned[1]
        for maker in () if self._worth else _RULES:
            factors[maker] = factors.get(maker, 1) * (1 + _CURIOSITY / (1 + self._forecaster.count(maker)))
        self._factors = factors

    def guide(self, index: int, choices: Choices) -> Guide:
        is_early = index < (_UNGUIDED_IN_FOCUS if self._worth or self._is_screening else UNGUIDED)
        if (is_early and _DIFFERENCE not in self._worth) or not self._kept:
            return Guide()
        if finding := self._siblings.parent(choices):
            return Guide(self._factors, finding, way=SIBLING)
        if self._plan.source is Source.ALL and not self._worth and self._are_seeds_too_few():
            return Guide(self._factors | {"source/generated": 0})
        # Under a focus, the traits to seek are those that have come close, and not the rare ones.
        shares, forecast = (_SHARES_IN_FOCUS, None) if self._worth else (_SHARES, self._forecaster.forecast())
        weights = {way: round(100 * share * self._factors.get(way, 1)) for way, share in shares.items()}
        if self._plan.corpus:
            # The user asked about these kernels, and an edited or spliced one is no longer theirs.
            weights |= {NEIGHBOUR: 0, SPLICED: 0}
        way = choices.weighted(weights)
        if not way:
            return Guide(self._factors, forecast=forecast)
        if way == "source/bred":
            rules = [
                rule for _ in range(choices.integer(1, 2)) for rule in self._kept[self._pick(choices)].rules
            ]
            return Guide(self._factors, rules=tuple(rules), forecast=forecast)
        parent, partner = self._store.packed(self._pick(choices)), b""
        if way == SPLICED and (self._plan.source is Source.GENERATED or not choices.chance(_SEED_PARTNERS)):
            partner = self._store.packed(self._pick(choices))
        return Guide(self._factors, parent, way=way, partner=partner)

    def _are_seeds_too_few(self) -> bool:
        counts = self._store.counts
        return counts.get("by/source/corpus/applied", 0) < _LEAST_SEEDS * counts.get("variants", 0)

    def _pick(self, choices: Choices) -> int:
        ids = list(self._kept)
        if _DIFFERENCE in self._worth and choices.chance(_DIFFERING_PARENTS):
            fresh = (id for id in ids if self._kept[id].uses < _MOST_USES_OF_DIFFERING)
            ids = [id for id in fresh if _DIFFERENCE in self._kept[id].features] or ids
        id = max((choices.pick(ids) for _ in range(_TOURNAMENT)), key=self._promise)
        self._kept[id].uses += 1
        return id

    def save(self) -> None:
        self._store.put_features({name: self._counts[name] for name in self._changed})
        self._store.set(pay=self._rewards, traits=self._forecaster.state)
        self._siblings.save()
        self._changed.clear()
