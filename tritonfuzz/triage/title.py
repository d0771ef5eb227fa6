"""A finding's title, which says what goes wrong and where."""

import re
import textwrap
from collections.abc import Iterator

from ..case import Language
from ..executors import Failure, Kind, Stage, Symptom
from ..executors.blame import EARLY_READ, ON_THE_STACK, POISON
from ..executors.device import HANG
from ..executors.diagnosis import INVALID_IR, internal_error
from ..executors.interpreter.known_bugs import known_interpreter_bug
from ..executors.source_probes.probers import WRONG_RANK
from ..text import joined
from .dedup_key import DedupKey
from .features import ARITHMETIC

MOST_CHARACTERS = 90
_GLUON = "Gluon: "
_MOST_FEATURES = 3
_LEAST_TELLING = 10
"""A shorter message, such as `false`, says nothing."""
_ASSERTION = re.compile(r"(\S+): Assertion `(.*)' failed")
_EXPLAINED = re.compile(r'"([^"]{8,})"')
_FIRST_CLAUSE = re.compile(r"(?:(?! \(|[.,:;] | that )(?:\[[^]]*]|<[^>]*>|\([^)]*\)|\{[^}]*}|.))*")
"""A comma within brackets, as in a shape or a type, ends no clause."""
_WITHIN_BRACKETS = re.compile(r" \[[^]]*]")
_OPERATION = re.compile(r"'(\w+\.[\w.]+)'")
_QUOTED_NAME = re.compile(r"`(\w+\.[\w.]+)`")
"""A name with a dot is plainly code, and needs no backticks."""
_INVALID_OPERATION = re.compile(r"'((?:llvm|nvvm|rocdl)\.[\w.]+)' op ")
_SIGNAL = re.compile(r"error code -\d|raised SIG")
_PLACES = {
    Stage.FRONT_END: "The front end",
    Stage.TTIR: "The TTIR stage",
    Stage.TTGIR: "The TTGIR stage",
    Stage.LOWERING: "The lowering to LLVM",
    Stage.LLVM: "LLVM",
    Stage.PTXAS: "ptxas",
    Stage.AMDGPU: "LLVM's AMDGPU back end",
    Stage.INTERPRETER: "The interpreter",
}


def title(key: DedupKey, failure: Failure, is_reduced: bool) -> str:
    """Returns the most telling wording that fits. An unreduced kernel's operations would say nothing true."""
    features = sorted(key.constructs or key.features - {ARITHMETIC}) if is_reduced else []
    # Control flow says least, so it is left out first.
    kernel = joined(sorted(features, key=lambda each: each.startswith("a "))[:_MOST_FEATURES])
    prefix = _GLUON if failure.case.program.language is Language.GLUON else ""
    plain = (_QUOTED_NAME.sub(r"\1", each) for each in _wordings(key, failure, kernel))
    # An exception may have no message to follow its colon.
    wordings = [prefix + " ".join(each.split()).removesuffix(":") for each in plain]
    fitting = (each for each in wordings if len(each) <= MOST_CHARACTERS)
    return next(fitting, textwrap.shorten(wordings[-1], MOST_CHARACTERS, placeholder="..."))


def _wordings(key: DedupKey, failure: Failure, kernel: str) -> Iterator[str]:
    """Yields titles, the longest first."""
    identity = key.identity
    if identity.known_bug:
        yield f"Interpreter: {known_interpreter_bug(identity.known_bug).title}"
    elif identity.kind is Kind.SLOW_CODE:
        yield f"Slow code: {identity.cause}" + _with(identity.place)
        yield f"Slow code: {identity.cause}"
    elif identity.kind is Kind.COMPILE_HANG:
        does = "runs out of memory" if "memory" in failure.message else "hangs"
        yield from (f"{_place(key)} {does}{needs}" for needs in (_with(kernel), ""))
    elif identity.kind is Kind.REFUSAL:
        yield from (
            f"{_place(key)} refuses a kernel{needs}: {identity.cause}" for needs in (_with(kernel), "")
        )
    elif identity.kind is Kind.COMPILE_CRASH:
        yield from _of_crash(key, failure, kernel)
    elif key.culprit and WRONG_RANK in key.culprit.details:
        axes = "".join(f" over {each}" for each in key.culprit.details - {WRONG_RANK})
        yield f"The interpreter gives {key.culprit.operation}{axes} {WRONG_RANK}"
    elif identity.kind is Kind.INTERPRETER and identity.symptom is Symptom.FAULT:
        yield from (f"The interpreter fails{needs}: {failure.message}" for needs in (_with(kernel), ""))
    elif identity.cause:
        yield f"The launcher raises {failure.message}"
    else:
        yield from _of_miscompile(key, failure, kernel)


def _of_crash(key: DedupKey, failure: Failure, kernel: str) -> Iterator[str]:
    place, message, source = _place(key), failure.message, ""
    if key.identity.cause == INVALID_IR:
        does, said = "leaves invalid IR", message
    elif internal_error(key.identity.cause):
        does, said = f"raises {key.identity.cause}", ""
    elif assertion := _ASSERTION.match(message):
        explained = _EXPLAINED.search(assertion[2])
        does, said, source = "fails an assertion", explained[1] if explained else assertion[2], assertion[1]
    elif invalid := _INVALID_OPERATION.match(message):
        does, said = f"emits an invalid {invalid[1]}", ""
    elif key.stage is Stage.PTXAS and _SIGNAL.search(failure.log):
        does, said = "crashes", ""
    elif key.identity.place == "cubin" and key.stage not in (Stage.PTXAS, None):
        place, does, said = "Triton", "emits invalid PTX", message
    else:
        does, said = ("fails", message) if key.identity.cause else ("crashes", "")
    said = said.rstrip(".!")
    clause = said if source else _first_clause(said)
    named = _OPERATION.search(said)
    shorter = clause if source else _WITHIN_BRACKETS.sub("", clause)
    tellings = [words for words in (said, clause, shorter) if len(words) >= _LEAST_TELLING]
    for words in tellings:
        yield from (f"{place} {verb}{_with(kernel)}: {words}" for verb in (does, does.split(" an ")[0]))
    alone = [f"{place} {does.split(' an ')[0]}: {words}" for words in tellings]
    # A message in words says more than the kernel's operations, and an assertion's condition says less.
    if not source and key.identity.cause != INVALID_IR:
        yield from alone
    if key.culprit and key.culprit.details == ON_THE_STACK:
        function = key.culprit.operation.split(" < ")[0].rpartition("::")[2]
        yield f"{place} {does} in {function}{_with(kernel)}"
    if kernel:
        yield f"{place} {does}{_with(kernel)}"
    yield from alone
    if alone and not (named or source):
        yield textwrap.shorten(alone[-1], MOST_CHARACTERS - len(_GLUON), placeholder="...")
    yield f"{place} {does}" + (f" on {named[1]}" if named else f" in {source}" if source else "")


def _first_clause(message: str) -> str:
    return found[0] if (found := _FIRST_CLAUSE.match(message)) else message


def _of_miscompile(key: DedupKey, failure: Failure, kernel: str) -> Iterator[str]:
    culprit, place = key.culprit, _place(key)
    operation, details = (culprit.operation, sorted(culprit.details)) if culprit else ("", [])
    aside = f" ({', '.join(details)})" if details else ""
    outcome = "A hang" if key.identity.place == HANG else "A fault"
    outcome = outcome if failure.symptom is Symptom.FAULT else "A wrong result"
    if race := failure.race:
        accesses = f"between {operation}" if " and " in operation else f"within {operation}"
        for where in (accesses if operation else "", ""):
            yield f"Race in {race.race.memory} {where}, for want of {race.race.missing}".replace(" ,", ",")
    elif key.identity.is_false_alignment:
        subject = "The LLVM IR" if key.stage is Stage.NOT_KNOWN else place
        yield f"{subject} overstates the alignment of {operation}"
    elif culprit == EARLY_READ:
        yield f"{place} moves a read above gdc_wait"
    elif POISON in details:
        yield from _of_poison(key, operation, [each for each in details if each != POISON])
    elif key.stage is Stage.AXIS_ANALYSIS:
        claim = f"AxisInfo overstates the {joined(details)} of {operation}"
        yield from (f"{claim}, which causes {outcome.lower()}", claim)
    elif key.stage in (Stage.NOT_KNOWN, None):
        sources = (operation and f" from {operation}{aside}", _with(kernel), " from compiled code")
        yield from (f"{outcome}{each}" for each in sources if each)
    elif operation and failure.fault_at and key.stage in (Stage.LOWERING, Stage.LLVM):
        yield from (f"{place} makes {operation} fault{each}" for each in (aside, ""))
    elif operation and key.stage not in (Stage.TTIR, Stage.TTGIR):
        subject = " ".join([operation, *details]) if operation == "a variable" else operation
        does = f"gets {subject} wrong" if key.stage is Stage.INTERPRETER else f"miscompiles {subject}"
        yield from (f"{place} {does}{each}" for each in (aside if subject == operation else "", ""))
    else:
        # A pass's wrong operation may be one that it has made, and that the kernel lacks.
        verb = "gives a wrong result for" if key.stage is Stage.INTERPRETER else "miscompiles"
        first = f": {operation} goes wrong" if operation else ""
        endings = (_with(kernel) + aside + first, _with(kernel) + aside, aside + first, "")
        yield from (f"{place} {verb} a kernel{each}" for each in endings)


def _of_poison(key: DedupKey, maker: str, whereabouts: list[str]) -> Iterator[str]:
    place = "LLVM's optimiser" if key.stage is Stage.LLVM else _place(key)
    does = "The LLVM IR has" if key.stage is Stage.NOT_KNOWN else f"{place} makes"
    yield from (f"{does} poison from {maker} {each}" for each in (*whereabouts, ""))


def _place(key: DedupKey) -> str:
    if key.stage is Stage.INTERPRETER and key.identity.kind is not Kind.INTERPRETER:
        return f"The {key.identity.executor} executor"  # It too runs the source, with no compiler.
    own = (words for stage, words in _PLACES.items() if key.blamed == stage.value)
    return next(own, key.blamed or key.identity.place or "The compiler")


def _with(needs: str) -> str:
    return f" with {needs}" if needs else ""
