"""Reading what a failed compile printed."""

import re
from dataclasses import dataclass

from ..stacks import Outcome, Status

_PASS = re.compile(r"Pipeline failed while executing .*?`([\w:]+)`")
_ASSERTION = re.compile(r"(?<![\w.])([\w.]+\.(?:cpp|h|inc|cc)):\d+: .*Assertion [`'](.*)' failed")
_FATAL = (
    re.compile(r"LLVM ERROR: (.*)"),
    re.compile(r"^(?:(.*)\n)?UNREACHABLE executed at \S*?([\w.]+):", re.M),
    re.compile(r"ptxas\S{0,20} .{0,300}?(?:error|fatal)\s*: (.*)"),
    re.compile(r"what\(\):\s+(.*)"),
)
_DIAGNOSTIC = re.compile(r"\berror: (?!Failures have been detected|A signal was caught)(.*)")
"""MLIR says the second only of the first pipeline that a process runs, so it cannot be a cause."""
_REFUSAL = re.compile(
    r"unsupported|not (currently |yet )?(supported|implemented)|only support|does ?n[o']t support|\bNYI\b"
    r"|pack size must be|failed to infer (return|block argument) type|conflicting encodings",
    re.I,
)
_LIMITATION = re.compile(r"^(?!.*' op ).*\b(requires|at the moment)\b")
"""A pass that says what it needs. The verifier's "op requires" is a complaint about the pass's output."""
_NO_PLACE = re.compile(r"' op (found .* but )?could not find (an? ([\w-]+ ){0,2}insertion |any \w+ use)")
"""A pass that finds no place for what it must add declines in the verifier's form, and breaks nothing."""
_MISPLACED = re.compile(r"' op must be inside ")
"""After inlining, this speaks of where the kernel put the operation. After any other pass, the pass did."""
_BEYOND_TARGET = re.compile(
    r"register allocation failed|insufficient registers|exceeds limit|too much \w+ data"
    r"|(requires|not supported on) \.target",
    re.I,
)
_VERIFIER = re.compile(
    r"'(?!nvvm|llvm|rocdl)\S+' op |operand #\d+ does not|Result has an invalid|Operand \d+ \("
    r"|type of return operand|failed to legalize unresolved materialization"
)
_MALFORMED = re.compile(
    r"'((arith|math|scf|cf|ub|builtin)\.\S+|tt\.(call|return|func))' op |operand #\d+ does not|type of return"
    r"|(empty )?block\b"
)
"""The verifier's complaints about what no kernel names, and only the front end can get wrong: regions, calls
and MLIR's own operations. Those about Triton's operations speak of the operands that the kernel gave them."""
_INTERNAL_ERROR = re.compile(r"([A-Z]\w+) in \w+\.(\w+)")
INVALID_IR = "the pass leaves invalid IR"
"""The cause given for every complaint of the verifier, which names whatever it happens to meet first."""
_VARYING = re.compile(
    r"[@%#!]\S+|in-dim '\w+'|'\.\w+'|/\S+/\S+"
    r"|0x[0-9a-f]+|\b(b?f|fp|u?i|u?int|b?float)\d+\w*|-?\d+(\.\d+)?"
)
_INTRINSIC = re.compile(r"\bllvm\.(?:nvvm|amdgcn)\.[\w.]+")
_MODIFIER = re.compile(r"\.(?:nan|ftz|sat|satfinite|relu)\b")
"""These parts of an intrinsic's name follow an operation's options, and one lowering writes them all."""
_BARE = "RuntimeError: PassManager::run failed"


@dataclass(frozen=True)
class Diagnosis:
    place: str
    headline: str
    """The line that says most, as it was printed."""
    cause: str
    """The headline without what varies between kernels; empty where it says nothing."""
    refusal: bool
    """Whether the compiler declined in words, which is no crash."""


def diagnose(outcome: Outcome) -> Diagnosis:
    text = f"{outcome.log}\n{outcome.message}"
    named = _PASS.search(text)
    place = named[1].rpartition("::")[2] if named else outcome.stage
    if found := _ASSERTION.search(text):
        headline = f"{found[1]}: Assertion `{found[2]}' failed"
        # MLIR's own assertion that an attribute verifies says nothing; the complaint before it does.
        if "verifyInvariants" in headline and (complaint := _DIAGNOSTIC.search(text)):
            return Diagnosis(place, complaint[1], generalise(complaint[1]), refusal=False)
        return Diagnosis(place, headline, headline, refusal=False)
    for pattern in _FATAL:
        if found := pattern.search(text):
            headline = " ".join(filter(None, found.groups()))
            # The pipeliner ends all its complaints with the same words.
            if headline.endswith("pipeliner error") and (complaint := _DIAGNOSTIC.search(text)):
                headline = complaint[1]
            return Diagnosis(place, headline, generalise(headline), bool(_BEYOND_TARGET.search(headline)))
    if outcome.status is Status.ERROR:
        found = _DIAGNOSTIC.search(text)
        headline = found[1] if found else outcome.message.splitlines()[0]
        if _NO_PLACE.search(headline) or ("Inline" in place and _MISPLACED.search(headline)):
            return Diagnosis(place, headline, generalise(headline), refusal=True)
        refusal = any(pattern.search(headline) for pattern in (_REFUSAL, _LIMITATION, _BEYOND_TARGET))
        cause = INVALID_IR if _VERIFIER.match(headline) else "" if headline == _BARE else generalise(headline)
        return Diagnosis(place, headline, cause, refusal)
    return Diagnosis(place, outcome.message, "", refusal=False)


def diagnose_rejection(outcome: Outcome) -> Diagnosis:
    """Tells whether the front end meant to raise its exception, or has tripped over itself."""
    if outcome.internal:
        return Diagnosis(outcome.stage, outcome.message.splitlines()[0], outcome.internal, refusal=False)
    if (complaint := _DIAGNOSTIC.search(outcome.log)) and _MALFORMED.match(complaint[1]):
        return Diagnosis(outcome.stage, complaint[1], INVALID_IR, refusal=False)
    return Diagnosis(outcome.stage, outcome.message, generalise(outcome.message), refusal=True)


def internal_error(cause: str) -> tuple[str, str] | None:
    """Returns the exception's class and the function, if the cause is an internal error of the front end."""
    found = _INTERNAL_ERROR.fullmatch(cause)
    return (found[1], found[2]) if found else None


def raised_type(cause: str) -> str:
    """Returns the class of the exception that a failure's cause names, or nothing if it names none."""
    name = cause.partition(":")[0]
    return name if name.isidentifier() and name.endswith("Error") else ""


def generalise(message: str) -> str:
    """Returns a message without its types, shapes, value names, numbers and modifiers of intrinsics."""
    message = message.strip().splitlines()[0] if message.strip() else ""
    count = 1
    while count:
        message, count = re.subn(r"<[^<>]*>|\[[^\[\]]*\]|\{[^{}]*\}|\([^()]*\)", "", message)
    # LLVM prints the operands of an instruction that it cannot select, and their number varies.
    message = re.sub(r"(Cannot select):.*? = ([\w:.]+).*", r"\1 \2", message)
    message = _INTRINSIC.sub(lambda found: _MODIFIER.sub("", found[0]), message)
    message = _VARYING.sub("_", message)
    return " ".join(message.split())[:160]
