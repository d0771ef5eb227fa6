"""A finding as an issue that a Triton maintainer can act on."""

import difflib
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..case import Alias, Buffer, Case, HostDescriptor, Language
from ..executors import Kind, Result, Stage, executor_class
from ..executors.blame import WrongValue
from ..executors.compiled.instructions import is_ptx
from ..reference.comparison import Discrepancy
from ..semantics import NEGLIGIBLE
from ..triage import Finding
from . import sightings, slow
from .filing import filing_facts, with_priority
from .markup import escaped, fenced
from .setting import Setting

GITHUB_LIMIT = 65_536
"""The most characters that an issue's body may have."""
_BLOCK_LIMIT = 10_000
_ROWS = 8
_LOG_LINES = 25
_FRAME_LIMIT = 300
_FOLDERS = re.compile(r"(?<![\w.])(/[\w.+-]+)+/")
"""A report is public, so the paths of the reporter's folders are removed from it."""
_IR_LINE = re.compile(
    r"\t|\s*([%#^}.$@]|\{-#|//|module|[a-z_]+\.[a-z_.0-9]+( |$)|external_res|mlir_repro|\w+: (true|false))"
)
_CHATTER = re.compile(
    r"\s*(pipeline: |[Pp]lease share the reproducer|RuntimeError: PassManager::run failed"
    r"|`ptxas` stderr|Repro command|\W*$|(PTXASError: )?Internal Triton PTX codegen)"
    r"|.*(Failures have been detected while processing|note: Pipeline failed while executing)"
)
"""What every failed compile prints, whatever went wrong."""
FIRST_WRONG = "The first operation that goes wrong is"


def report(finding: Finding, setting: Setting, script: str) -> str:
    """The two fields of Triton's issue template. Attachments are left out as far as it takes to fit."""
    attachments = {"repro.py: prints PASS or FAIL": (script, "python")}
    has_test = any(each.language == "mlir" for each in finding.attachments)
    if finding.blame and finding.blame.mlir_reproducer and not has_test:
        attachments["reproducer.mlir: for triton-opt --run-reproducer"] = (
            finding.blame.mlir_reproducer,
            "mlir",
        )
    attachments |= {each.name: (each.text, each.language) for each in finding.attachments}
    outcome = "is fast" if finding.failure.gap else "passes"
    sections: dict[str, Iterable[str]] = {
        "Symptom": _symptom(finding),
        "Where it was seen": _seen(finding, setting),
        "Timing": _timing(finding, setting),
        "Minimal reproducer": _reproducer(finding),
        "Where it goes wrong": [*_blame(finding), *(each.caption for each in finding.attachments)],
        f"A kernel that means the same, and {outcome}": _passing_variant(finding),
        "Nearby settings": _nearby(finding),
        "What the other implementations say": _cross_check(finding, setting),
        "How it was found": _origin(finding),
    }
    texts = {title: "\n\n".join(paragraphs) for title, paragraphs in sections.items()}
    environment = "\n\n".join(["### Environment details", *_environment(finding, setting)])
    room = GITHUB_LIMIT - sum(map(len, texts.values())) - len(environment) - 3000
    for label, (text, language) in attachments.items():
        shown = f"<details><summary>{label}</summary>\n\n{fenced(text, language)}\n\n</details>"
        if len(shown) > room:
            shown = f"`{label.partition(':')[0]}` is too long to show here: attach it."
        room -= len(shown)
        texts["Minimal reproducer" if text is script else "Where it goes wrong"] += f"\n\n{shown}"
    body = (f"#### {title}\n\n{text}" for title, text in texts.items() if text)
    text = "\n\n".join(["### Describe the bug", f"**{escaped(finding.title)}**", *body, environment]) + "\n"
    return with_priority(text, filing_facts(finding, setting))


def _environment(finding: Finding, setting: Setting) -> Iterator[str]:
    profile, failure = setting.profile, finding.failure
    is_nvidias = failure.target is None or failure.target.backend == "cuda"
    versions = (
        f"{name} {number}" for name, number in profile.versions.items() if is_nvidias or name != "ptxas"
    )
    lines = [", ".join(versions)]
    executor = executor_class(failure.executor)
    if (executor.needs_device or finding.is_confirmed_on_hardware) and (device := profile.device):
        driver = f", driver {device.driver}" if device.driver else ""
        lines.append(f"{device.model} ({device.target}){driver}")
    elif not executor.checks_results:
        lines.append(f"Compiled for {failure.target}; no GPU is needed")
    elif failure.kind is Kind.INTERPRETER:
        lines.append("TRITON_INTERPRET=1; no GPU is needed")
    else:
        lines.append(f"Seen {executor.where(profile, failure.target)}")
        if executor.runs_compiled_code() and not finding.is_confirmed_on_hardware:
            lines[-1] += f"; {sightings.UNCONFIRMED}"
    yield "\n".join(f"- {escaped(line)}" for line in lines)


def _symptom(finding: Finding) -> Iterator[str]:
    failure = finding.failure
    if race := failure.race:
        yield sightings.race_summary(race)
        yield fenced(sightings.race_listing(race, failure.case), "ptx" if is_ptx(race.first) else "llvm")
        yield sightings.race_outcome(race, finding.is_harmless)
        if not failure.mismatch:
            yield from [fenced(race.fault)] if race.fault else []
            return
    if failure.identity.is_false_alignment:
        yield from (sightings.FALSE_ALIGNMENT_SUMMARY, fenced(failure.log))
        return
    if failure.identity.poison_maker:
        yield sightings.poison_summary(failure)
    if mismatch := failure.mismatch:
        name, wrong = f"`{mismatch.buffer}`", int(mismatch.elements.sum())
        share = f"{wrong} of the {mismatch.elements.size} elements of {name}"
        yield {
            Discrepancy.WRONG: f"{share} are wrong.",
            Discrepancy.UNWRITTEN: f"{share} are never written.",
            Discrepancy.STRAY: f"The kernel writes {'in' if wrong else 'outside'} {name} where it must not.",
        }[mismatch.discrepancy]
        if mismatch.discrepancy is not Discrepancy.STRAY:
            yield _table(finding)
    elif gap := failure.gap:
        yield slow.summary(gap)
        yield fenced(slow.evidence(gap), "mlir")
        yield from slow.cost_table(gap)
    elif failure.kind is Kind.COMPILE_HANG:
        does = f"takes {failure.message}" if "memory" in failure.message else "does not end"
        yield f"The front end accepts the kernel, and the `{failure.identity.place}` stage {does}."
    else:
        crash = f"The front end accepts the kernel, and `{failure.identity.place}` fails:"
        if failure.stage is Stage.FRONT_END:
            crash = "The kernel is valid, and the front end fails with an error of its own:"
        yield {
            Kind.COMPILE_CRASH: crash,
            Kind.REFUSAL: "The kernel is valid, and the compiler refuses it:",
            Kind.DEVICE_FAULT: "The kernel stays within its buffers and has no race, yet its launch fails:",
            Kind.INTERPRETER: "The compiler's front end accepts the kernel, and the interpreter fails:",
        }[failure.kind]
        lines = [
            line[:400]
            for line in failure.log.splitlines()
            if line.strip() and not (_IR_LINE.match(line) or _CHATTER.match(line))
        ]
        yield fenced(_FOLDERS.sub("", "\n".join(list(dict.fromkeys(lines))[:_LOG_LINES]) or failure.message))
    failed, runs = finding.rate
    if failed < runs:
        yield f"The failure comes and goes: it showed in {failed} of {runs} runs."


def _seen(finding: Finding, setting: Setting) -> Iterator[str]:
    if lines := list(sightings.where_seen(finding, setting)):
        yield "\n".join(f"- {line}" for line in lines)


def _timing(finding: Finding, setting: Setting) -> Iterator[str]:
    if gap := finding.failure.gap:
        device = setting.profile.device
        yield from slow.timing(gap, escaped(device.model) if device else "")


def _table(finding: Finding) -> str:
    mismatch = finding.failure.mismatch
    assert mismatch
    expected = finding.evaluation.outputs[mismatch.buffer]
    columns: dict[str, Any] = {"Expected": expected.values, "Actual": mismatch.actual}
    if mismatch.buffer in finding.jax:
        columns["JAX"] = finding.jax[mismatch.buffer]
    shown = np.flatnonzero(mismatch.elements)[:_ROWS]
    if (expected.bound.flat[shown] > NEGLIGIBLE).any():
        columns["Most that rounding explains"] = np.where(expected.bound > NEGLIGIBLE, expected.bound, 0.0)
    rows = [["Element", *columns], ["---:"] * (1 + len(columns))]
    rows += [[str(index), *(_shown(column.flat[index]) for column in columns.values())] for index in shown]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _shown(value: Any) -> str:
    return str(value) if isinstance(value, np.integer | np.bool_) else repr(float(f"{float(value):.9g}"))


def _reproducer(finding: Finding) -> Iterator[str]:
    yield fenced(_clipped(described(finding.failing)), "python")


def _clipped(text: str) -> str:
    return text if len(text) <= _BLOCK_LIMIT else f"{text[:_BLOCK_LIMIT]}\n..."


def _blame(finding: Finding) -> Iterator[str]:
    if (blame := finding.blame) is None:
        return
    if finding.failure.kind is not Kind.INTERPRETER:
        blamed_pass = f" Pass: `{blame.pass_name}`." if blame.pass_name else ""
        yield f"Stage: {blame.stage}.{blamed_pass} {escaped(blame.how)}"
    if blame.wrong_value:
        yield from _wrong_value(blame.wrong_value)
    for listing in (each for each in blame.listings if each.excerpt):
        when = "after" if listing.is_optimised else "before"
        yield f"`{listing.file}` is the LLVM IR {when} LLVM's optimiser. It goes wrong at or near these:"
        yield fenced(_clipped(listing.excerpt), "llvm")
    if blame.workarounds:
        lead = "Each of these is a workaround, which need not be where the fault lies"
        yield f"{lead}: {escaped('; '.join(blame.workarounds))}."
    if blame.stack:
        when = "it was stopped" if finding.failure.kind is Kind.COMPILE_HANG else "it crashed"
        yield f"The compiler's stack when {when}, innermost first:"
        yield fenced("\n".join(str(frame)[:_FRAME_LIMIT] for frame in blame.stack))


def _wrong_value(value: WrongValue) -> Iterator[str]:
    gives = f" It should give {value.expected}, and gives {value.actual}." if value.expected else ""
    yield escaped(f"{FIRST_WRONG} {value.operation.replace('`', '')}.{gives}")
    if value.line:
        yield fenced(value.line, "python")
    if value.before and value.after:
        yield fenced(_clipped(f"// Before the pass\n{value.before}\n// After it\n{value.after}"), "mlir")


def _nearby(finding: Finding) -> Iterator[str]:
    good = "The gap is small or absent with" if finding.failure.gap else "Passes, and so works round it"
    for passes, lead in ((True, good), (False, "Slow too" if finding.failure.gap else "Fails too")):
        if settings := [near.setting for near in finding.nearby if near.passes is passes]:
            yield f"{lead}: {escaped('; '.join(settings))}."


def described(case: Case) -> str:
    """The kernel, and its launch in comments."""
    lines = [f"# grid = {case.launch.grid_size}", *(f"# {k} = {v}" for k, v in case.launch.options.items())]
    for argument in case.launch.arguments:
        if isinstance(argument, Buffer):
            text = f"# {argument.name}: {argument.dtype.numpy.name}{list(argument.shape)}"
            if len(argument.shape) > 1:
                text += f", strides {argument.strides}"
            if argument.offset:
                text += f", {argument.offset} element{'s' if argument.offset > 1 else ''} past alignment"
            lines.append(text)
        elif isinstance(argument, HostDescriptor):
            lines.append(f"# {descriptor_text(argument)}")
        elif isinstance(argument, Alias):
            lines.append(f"# {argument.name}: {argument.offset} bytes into {argument.of}")
        else:
            lines.append(f"# {argument.name} = {argument.value!r}")
    return "\n".join([case.program.text, *lines])


def descriptor_text(descriptor: HostDescriptor) -> str:
    base = f"<{descriptor.offset} bytes into {descriptor.of}>" if descriptor.offset else descriptor.of
    return f"{descriptor.name} = {descriptor.construction(base)}"


def _difference(passing: Case, failing: Case, labels: tuple[str, str] = ("passes", "fails")) -> str:
    before, after = (described(case).splitlines() for case in (passing, failing))
    return fenced(_clipped("\n".join(difflib.unified_diff(before, after, *labels, lineterm="", n=2))), "diff")


def _passing_variant(finding: Finding) -> Iterator[str]:
    if variant := finding.passing_variant:
        labels = ("fast", "slow") if finding.failure.gap else ("passes", "fails")
        yield _difference(variant.case, finding.failing, labels)
        yield f"Why they mean the same: {variant.why}"


def _origin(finding: Finding) -> Iterator[str]:
    variant = finding.variant
    source, _, name = variant.base.origin.partition(":")
    if source == "standing":
        yield "This is a known interpreter bug, which tritonfuzz does not count as new."
        return
    origins = {"corpus": f"the seed kernel `{name}`", "captured": f"the user's kernel `{name}`"}
    origins |= {"neighbour": "a near neighbour of another kernel", "spliced": "two kernels spliced into one"}
    origin = origins.get(source.partition(",")[0], "a generated kernel")
    if not variant.recipe:
        yield f"It was reduced from {origin}, with no mutation."
        return
    yield f"It was reduced from {origin} after these mutations, each of which keeps the meaning:"
    yield "\n".join(f"{number}. **{step.name}.** {step.why}" for number, step in enumerate(variant.recipe, 1))
    if finding.passing:
        yield "Before reduction, the kernel passed without the last of them:"
        yield _difference(finding.passing, variant.case)


def _cross_check(finding: Finding, setting: Setting) -> Iterator[str]:
    lines = []
    if verdict := finding.interpreter:
        known_bug = verdict.failure and verdict.failure.identity.known_bug
        said = {
            Result.PASSED: "gives the expected values.",
            Result.FAILED: f"cannot judge, because of its known bug `{known_bug}`."
            if known_bug
            else "fails too.",
        }.get(verdict.result, f"cannot judge: {escaped(verdict.reason or verdict.result)}.")
        lines.append(f"Triton's interpreter {said}")
    elif finding.failure.identity.is_miscompile:
        in_gluon = finding.failure.case.program.language is Language.GLUON
        why = "it does not run Gluon" if in_gluon else setting.profile.interpreter_problem
        lines.append(f"Triton's interpreter cannot judge: {escaped(why)}.")
    if finding.jax:
        lines.append("JAX, evaluating the reduced kernel operation by operation, gives the expected values.")
        lines.append(
            "The expected values come from a Python evaluator on NumPy that shares no code with Triton."
        )
    if finding.seed:
        lines.append(
            "On the unreduced seed, that evaluator agrees with a plain Python loop and with a JAX program."
        )
    if lines:
        yield "\n".join(f"- {line}" for line in lines)
