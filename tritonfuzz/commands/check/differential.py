"""Where the reference has no value to give: a kernel against its own variants, on the device.

With no bound to go by, only bits can be compared. So fusion is off, each mutation leaves every operation
and its operands as they were, and a kernel in which an order of evaluation may show is left alone.
"""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...case import Case, Language, site_of
from ...case.image import Image
from ...choices import Choices, SeededChoices
from ...engine import FindingFiles
from ...engine.confirmation import confirm, set_aside
from ...executors import Failure, Identity, Result, Symptom
from ...executors.device import DeviceExecutor
from ...executors.unspecified import made_specified
from ...mutations import Variant
from ...mutations.launches import NumStages, NumWarps
from ...mutations.layouts import ReshapeRoundTrip, TransRoundTrip
from ...mutations.mutation import NotApplicable
from ...reduce.passes.cutting import PERIOD, full_grid, with_grid
from ...reference import Analysis, Evaluation, Tensor, Unevaluable, analyse, evaluate
from ...report.pair import pair_report, pair_script
from ...stacks import Replay, Status
from ...triage import DedupKey, FindingRecord
from .roles import with_exact_floats
from .work import Work

_ROUNDING_BY_ORDER = {"sum", "cumsum", "cumprod", "dot", "dot_scaled", "softmax"}
_ANY_ORDER = {"reduce", "associative_scan", "argmax", "argmin", "sort", "topk", "cat", "view", "ravel"}
_SEES_THE_MACHINE = re.compile(r"^atomic_|^(num_warps|num_threads|smid|globaltimer|memrealtime)$")
_NOT_ELEMENTWISE = re.compile(
    r"%\w|\b(ld|st|atom|red|shfl|vote|match|redux|bar|mma|cp)\.|\b(s|ds|global)_|dpp"
)
_RUNS = 3
_QUOTED_ELEMENTS = 4096


def compare_variants(case: Case, analysis: Analysis | None, work: Work) -> None:
    if case.program.language is not Language.TL:
        return  # Its layouts fix the warps, and no pass pipelines it, so it has no such variants.
    if work.profile.device is None:
        work.product.notes.append("With a GPU, variants would be compared with the original instead.")
        return
    case = case.with_launch(case.launch.with_options(enable_fp_fusion=False))
    case, evaluation, obstacle = _comparable(case, analysis)
    if obstacle:
        work.product.notes.append(f"Variants cannot be compared with the original either: {obstacle}.")
        return
    if (original := _steady_result(case, work)) is None:
        work.product.notes.append(
            "Variants cannot be compared with the original either: it has no steady result."
        )
        return
    compared = 0
    for variant in _variants(case, analysis, work):
        if (result := _steady_result(variant.case, work)) is not None:
            compared += 1
            work.counts.update(["variants", "compared"])
            if name := _differing(case, original, result):
                _report(_smaller(variant, work), name, evaluation is not None, work)
                return
    work.product.notes.append(f"Instead, {compared} variants were compared with the original on the device.")


def _comparable(case: Case, analysis: Analysis | None) -> tuple[Case, Evaluation | None, str]:
    """Returns the case on its own data or else on exact data, and what prevents a comparison, if anything."""
    if analysis is None:
        return case, None, _obstacle(case, None)
    result: tuple[Case, Evaluation | None, str] = case, None, _obstacle(case, None)
    for candidate in (case, with_exact_floats(case)):
        with suppress(Unevaluable):
            candidate = made_specified(
                candidate, evaluate(candidate, analysis.capabilities), analysis.capabilities
            )
            evaluation = evaluate(candidate, analysis.capabilities, record=True)
            result = candidate, evaluation, _obstacle(candidate, evaluation)
        if not result[2]:
            break
    return result


def _obstacle(case: Case, evaluation: Evaluation | None) -> str:
    for node in case.program.nodes:
        if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)):
            continue
        name, keywords = node.func.attr, {keyword.arg: keyword.value for keyword in node.keywords}
        loose = ast.unparse(keywords.get("can_reorder", ast.Constant(False))) != "False"
        indexed = "return_indices" in keywords
        if _SEES_THE_MACHINE.search(name) or loose:
            return f"`{name}` may give other results in another run or layout"
        if (name in _ROUNDING_BY_ORDER | _ANY_ORDER or indexed) and not _is_exact(node, evaluation):
            return f"`{name}` may give other bits in another order of evaluation"
        if name == "inline_asm_elementwise" and not _is_elementwise(node):
            return "its inline assembly may depend on which thread holds which element"
    return ""


def _is_exact(node: ast.Call, evaluation: Evaluation | None) -> bool:
    if evaluation is None:
        return False
    results = evaluation.values.get(site_of(node), [])
    parts = (part for result in results for part in (result if isinstance(result, tuple) else (result,)))
    return not any(isinstance(tensor, Tensor) and tensor.is_inexact for tensor in parts)


def _is_elementwise(node: ast.Call) -> bool:
    names = ("asm", "constraints", "args", "dtype", "is_pure", "pack")
    given = dict(zip(names, node.args, strict=False)) | {str(k.arg): k.value for k in node.keywords}
    text, pure, pack = (getattr(given.get(name), "value", None) for name in ("asm", "is_pure", "pack"))
    return isinstance(text, str) and pure is True and pack == 1 and not _NOT_ELEMENTWISE.search(text)


def _variants(case: Case, analysis: Analysis | None, work: Work) -> Iterator[Variant]:
    options = case.launch.options
    for warps in {1, 2, 4, 8} - {options.get("num_warps", 4)}:
        yield Variant(case, (NumWarps(warps),), case.with_launch(case.launch.with_options(num_warps=warps)))
    if any(isinstance(statement, ast.For) for statement in case.program.statements):
        stages = 2 if options.get("num_stages") == 1 else 1
        yield Variant(
            case, (NumStages(stages),), case.with_launch(case.launch.with_options(num_stages=stages))
        )
    if analysis:
        yield from _round_trips(case, analyse(case, work.capabilities), SeededChoices(work.seed, "layouts"))


def _round_trips(case: Case, analysis: Analysis, choices: Choices) -> Iterator[Variant]:
    """Yields round trips of integer tiles only.

    A mutation may hide that a float is constant, and `x / 3.0` folds to other bits than it computes.
    """
    for kind in (TransRoundTrip, ReshapeRoundTrip):
        tiles = ((step, analysis.tile(case.program[step.site])) for step in kind.candidates(case, analysis))
        if steps := [step for step, tile in tiles if tile and tile.dtype.is_int]:
            step = choices.pick(steps).with_drawn_options(choices)
            with suppress(NotApplicable):
                yield Variant(case, (step,), step.apply(case, analysis))


def _steady_result(case: Case, work: Work) -> Image | None:
    """Returns the memory after a launch, if it is the same each time and no guard zone is written."""
    if work.oracle.executor(DeviceExecutor.name).build(case, None).verdict.result is not Result.PASSED:
        return None
    outcome = work.oracle.workers.launch([case] * _RUNS)
    if outcome.status is not Status.OK or len(set(outcome.memories)) > 1:
        return None
    before = Image.of(case.launch)
    after = before.after(outcome.memory)
    changed = before.memory != after.memory
    for buffer in case.launch.buffers.values():
        changed[before.extent(buffer)] = False
    return None if changed.any() else after


def _differing(case: Case, first: Image, second: Image) -> str:
    """Returns the name of a buffer that differs by more than a NaN's payload or a zero's sign."""
    for name, buffer in case.launch.buffers.items():
        ours, theirs = first.contents(buffer), second.contents(buffer)
        if buffer.dtype.is_float:
            with np.errstate(invalid="ignore"):
                ours, theirs = ours.astype(np.float64), theirs.astype(np.float64)
        if not np.array_equal(ours, theirs, equal_nan=buffer.dtype.is_float):
            return name
    return ""


def _smaller(variant: Variant, work: Work) -> Variant:
    """Shrinks the grid and makes the floats repeat, for a short script, while the two still differ."""

    def differs(candidate: Variant) -> bool:
        first, second = (_steady_result(case, work) for case in (candidate.base, candidate.case))
        return bool(first and second and _differing(candidate.base, first, second))

    for axis in range(3):
        while (grid := full_grid(variant.base))[axis] > 1:
            sizes = (*grid[:axis], grid[axis] // 2, *grid[axis + 1 :])
            halved = Variant(with_grid(variant.base, sizes), variant.recipe, with_grid(variant.case, sizes))
            if not differs(halved):
                break
            variant = halved
    repeated = [
        replace(buffer, data=np.resize(buffer.data.ravel()[:PERIOD], buffer.shape))
        for buffer in variant.base.launch.buffers.values()
        if buffer.data is not None and buffer.dtype.is_float and buffer.span > _QUOTED_ELEMENTS
    ]
    plain = Variant(
        variant.base.with_arguments(*repeated), variant.recipe, variant.case.with_arguments(*repeated)
    )
    return plain if repeated and differs(plain) else variant


def _report(variant: Variant, buffer: str, valid: bool, work: Work) -> None:
    name, setting = variant.base.program.kernel.name, work.context.setting
    title = f"Wrong result: {name} gives another `{buffer}` after the mutation {variant.recipe[0].name}"
    files = {
        "repro.py": pair_script(title, variant, setting).encode(),
        "report.md": pair_report(title, variant, valid, setting).encode(),
    }
    key = DedupKey(Identity(DeviceExecutor.name, Symptom.WRONG_RESULT, cause=f"variants of {name}"))
    replayed = confirm(files, Failure(key.identity, variant.base, None), work.context)
    if replayed.replay is Replay.FAIL:
        record = FindingRecord.of(key, title, variant.base, work.profile.versions["Triton"])
        work.product.findings.append(FindingFiles(record, files))
    else:
        set_aside(key.id, files, replayed.output, work.result)
