"""Probes what a stack is and what it supports, since a fork's version number says little about either."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..case import Buffer, Case, Launch, Program, Role, Scalar, dtypes
from ..case.image import Image
from ..errors import CannotRun
from ..reference import Capabilities
from .capabilities import find_capabilities, snippet_case
from .features import Snippet
from .health import why_broken
from .nvidia import nvidia_query, why_unused
from .outcome import Outcome, Status
from .stack import AUTO_DEVICE, NO_DEVICE, Target
from .workers import Workers

_DEFAULT_TARGETS = (Target("cuda", 90, 32), Target("hip", "gfx942", 64))
"""With no device and no named target, the first of these that the stack has a backend for is used."""
_STAND_IN = Target("none", 0, 32)
"""The target of the backend in `worker/forks.py`, which has only a front end."""
_VERSIONS = ("Triton", "NumPy", "Python", "torch", "ptxas")
_NO_BACKEND = "0 compatible backends"
_DESCRIBE = {"describe": True, "seconds": 120}


@dataclass(frozen=True)
class Device:
    name: str
    """The device as torch names it, such as `cuda`."""
    model: str
    driver: str
    target: Target


@dataclass(frozen=True)
class Profile:
    versions: dict[str, str]
    """The versions of Triton, a fork's package, torch, NumPy, Python and the first NVIDIA target's ptxas."""
    device: Device | None
    targets: tuple[Target, ...]
    """Every target that variants compile for. The device's own is first. A fork may have none."""
    capabilities: Capabilities
    interpreter_problem: str
    """Why the interpreter cannot be used, or an empty string if it works."""
    interpreter_shim: bool
    """Whether the interpreter needs the patch `worker.patches.INDEX_SHIM`."""
    compile_problem: str = ""
    """Why there is no target to compile for, or an empty string if there is one."""
    backends: tuple[str, ...] = ()
    gives_ptx: bool = True
    """False if a compile for an NVIDIA target leaves no PTX, as on a fork that only borrows the target."""
    backends_with_ttgir: frozenset[str] = frozenset()
    """The backends of those targets whose compiles leave TTGIR."""
    backends_with_llvm_ir: frozenset[str] = frozenset()
    """Those whose compiles leave LLVM IR in the place of PTX."""
    base: Profile | None = None
    """The stack that this one is held against, in a diff."""
    device_problem: str = ""
    """Why no device is in use, if `auto` found none although the machine seems to have a GPU."""
    build: str = ""
    """A hash of the compiler's files and of the stack's set-up, since a rebuild may keep its version."""

    @property
    def fork(self) -> str:
        """The package name of a fork, which is a key of `versions`. It is empty for upstream Triton."""
        return next((name for name in self.versions if name not in _VERSIONS), "")

    @property
    def front_end(self) -> Target:
        """The target through which to ask whether the front end accepts a kernel."""
        return self.targets[0] if self.targets else _STAND_IN

    def front_end_for(self, case: Case) -> Target:
        """Prefers the target that a case was written for, since another may refuse its options."""
        return next(filter(case.suits, self.targets), self.front_end)


@dataclass(frozen=True)
class BasicProfile:
    """The part of a `Profile` that is quick to find, and the names in `triton.language`."""

    versions: dict[str, str]
    device: Device | None
    targets: tuple[Target, ...]
    compile_problem: str
    backends: tuple[str, ...]
    names: frozenset[str]
    device_problem: str = ""


def probe(workers: Workers, wanted: Sequence[Target | str] = ()) -> Profile:
    """Finds out what the stack is and what it supports. Raises `CannotRun` if it is unusable."""
    targets = [Target.parse(target) if isinstance(target, str) else target for target in wanted]
    with ThreadPoolExecutor() as threads:
        trying_interpreter = threads.submit(_try_interpreter, workers)
        probed: dict[tuple[Target, ...], Capabilities] = {}
        basics = find_basics(workers, targets, partial(_work_ahead, workers, targets, probed))
        if not basics.targets and (problem := _plain_failure(workers, _STAND_IN, front_end_only=True)):
            raise CannotRun(f"This Triton's front end cannot take a plain store ({problem}).")
        capabilities = probed.get(basics.targets) or find_capabilities(
            workers, list(basics.targets or [_STAND_IN]), basics.names
        )
        if basics.device:
            capabilities = replace(capabilities, zero_fill=_fills_with_zero(workers, basics.device))
        problem, patched = trying_interpreter.result()
    if problem and not basics.targets:
        raise CannotRun(
            f"No executor can run: {basics.compile_problem}, and the interpreter fails, since {problem}."
        )
    found = basics.versions, basics.device, basics.targets
    products = _products(workers, basics.targets)
    profile = Profile(
        *found, capabilities, problem, patched, basics.compile_problem, basics.backends, *products
    )
    return replace(profile, device_problem=basics.device_problem, build=_build_hash(workers))


def _build_hash(workers: Workers) -> str:
    stack, reply = workers.stack, workers.compiler.call({"job": "build_key", "seconds": _DESCRIBE["seconds"]})
    parts = reply.get("key"), stack.imports, stack.setup, sorted(stack.environment.items())
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def _products(workers: Workers, targets: Sequence[Target]) -> tuple[bool, frozenset[str], frozenset[str]]:
    """Returns whether NVIDIA's backend gives PTX, the backends that give TTGIR, and those that give LLVM IR.

    The plain kernel has just been compiled for each target, so Triton's cache answers.
    """
    one_of_each = {target.backend: target for target in targets}
    codes = {name: workers.compile(_plain_case(), target).code for name, target in one_of_each.items()}
    gives_ptx = all(code and code.has_ptx for name, code in codes.items() if name == "cuda")
    with_ttgir = frozenset(name for name, code in codes.items() if code and code.ttgir)
    return gives_ptx, with_ttgir, frozenset(name for name, code in codes.items() if code and code.llvm_ir)


def _work_ahead(
    workers: Workers,
    targets: list[Target],
    probed: dict[tuple[Target, ...], Capabilities],
    names: frozenset[str],
) -> None:
    """Probes the likely target early: torch takes seconds to name it, while `nvidia-smi` answers at once."""
    capability = re.fullmatch(
        r"(\d+)\.(\d)", nvidia_query("compute_cap") if workers.stack.device != NO_DEVICE else ""
    )
    if capability:
        likely = _with_device(
            Target("cuda", int(capability[1] + capability[2]), 32), targets or workers.stack.targets
        )
        if not any(_plain_failure(workers, target) for target in likely):
            workers.compile(_masked_case(), likely[0], for_launch=True, routine=True)
            probed[likely] = find_capabilities(workers, list(likely), names)


def _with_device(own: Target | None, others: Sequence[Target]) -> tuple[Target, ...]:
    return tuple(dict.fromkeys([*([own] if own else []), *others]))


def find_basics(
    workers: Workers, targets: Sequence[Target], meanwhile: Callable[[frozenset[str]], None] | None = None
) -> BasicProfile:
    """If the device is still being looked for, `meanwhile` is called with the names in `triton.language`."""
    with ThreadPoolExecutor() as threads:
        finding_device = threads.submit(look_for_device, workers)
        try:
            described = workers.compiler.call(_DESCRIBE)
        except CannotRun as error:
            raise CannotRun(why_broken(workers.stack) or str(error)) from error
        if "versions" not in described:
            raise CannotRun(f"This Triton cannot be asked what it is: {described['message']}.")
        if meanwhile and not finding_device.done():
            meanwhile(frozenset(described["names"]))
        device, device_problem = finding_device.result()
    backends, problem = tuple(described.get("backends", ())), ""
    wanted = _with_device(device.target if device else None, targets or workers.stack.targets)
    for target in wanted:
        if reason := _plain_failure(workers, target):
            reason = _backends_instead(backends) if _NO_BACKEND in reason else reason
            raise CannotRun(f"This Triton cannot compile for {target} ({reason}).")
    if not wanted:
        wanted, problem = _default_target(workers, backends)
    versions = described["versions"]
    archs = [target.arch for target in wanted if target.backend == "cuda" and isinstance(target.arch, int)]
    for first, version in described["ptxas"].items():
        if archs and first <= archs[0]:
            versions["ptxas"] = version
    names = frozenset(described["names"])
    return BasicProfile(versions, device, wanted, problem, backends, names, device_problem)


def _default_target(workers: Workers, backends: Sequence[str]) -> tuple[tuple[Target, ...], str]:
    """Returns the default target, or no target and the reason why none compiles."""
    for target in _DEFAULT_TARGETS:
        reason = _plain_failure(workers, target)
        if not reason:
            return (target,), ""
        if _NO_BACKEND not in reason:
            return (), f"this Triton cannot compile for {target} ({reason})"
    return (
        (),
        f"there is no device, no --target, and no NVIDIA or AMD backend ({_backends_instead(backends)})",
    )


def _backends_instead(backends: Sequence[str]) -> str:
    return f"its backends: {', '.join(backends) or 'none'}"


def _plain_case() -> Case:
    return snippet_case(Snippet("tl.store(int32 + i, i)"))


def _plain_failure(workers: Workers, target: Target, front_end_only: bool = False) -> str:
    """Why the simplest kernel does not compile, if it does not."""
    outcome = workers.compile(_plain_case(), target, front_end_only=front_end_only)
    if outcome.status is Status.OK:
        return ""
    lines = f"{outcome.message}\n{outcome.log}".strip().splitlines()
    lines = [" ".join(line.split()) for line in lines if line.strip()]
    first = next((index for index, line in enumerate(lines) if re.search(r"fatal|error *:", line)), 0)
    return " ".join(lines[first : first + 1 + lines[first].endswith(":")]).rstrip(".")


def find_device(workers: Workers) -> Device | None:
    return look_for_device(workers)[0]


def look_for_device(workers: Workers) -> tuple[Device | None, str]:
    """Returns the device; or None, and the reason if there seems to be a GPU all the same."""
    wanted = workers.stack.device
    if wanted == NO_DEVICE:
        return None, ""
    try:
        with ThreadPoolExecutor() as threads:
            asking = threads.submit(nvidia_query, "driver_version")
            reply = workers.call_device(_DESCRIBE)
    except CannotRun as error:
        if not str(error).endswith("No module named 'torch'."):
            raise
        reply = {"absent": True, "message": f"{workers.stack.python} has no torch"}
    driver = asking.result()
    if "target" in reply:
        return Device(reply["name"], reply["model"], driver, Target(*reply["target"])), ""
    if wanted == AUTO_DEVICE and reply.get("absent"):
        return None, why_unused(reply, driver, workers.stack.environ())
    reason = reply["message"].splitlines()[0].rstrip(".")
    if "at start of device string" in reason:
        reason = "torch does not know it, so the stack may need to import its vendor's plug-in"
    elif "0 active drivers" in reason:
        reason = "no backend of this Triton has an active driver"
    raise CannotRun(f"The device {wanted} cannot be used: {reason}.")


_MASKED_COPY = """
@triton.jit
def masked_copy(x, out, n):
    i = tl.arange(0, 32)
    for k in range(n):
        tl.store(out + 32 * k + i, tl.load(x + i, mask=i < 32 - 16 * k))
"""


def _masked_case() -> Case:
    x = Buffer("x", dtypes.int32, (32,), data=np.arange(1, 33))
    out = Buffer("out", dtypes.int32, (2, 32), Role.OUTPUT)
    return Case(Program.parse(_MASKED_COPY), Launch((x, out, Scalar("n", 2))))


def _masked_copy(run: Any) -> tuple[Outcome, Any]:
    """Copies a row whole, then half masked. Returns the outcome and the two rows."""
    case = _masked_case()
    outcome = run(case)
    if outcome.status is not Status.OK:
        return outcome, None
    return outcome, Image.of(case.launch).after(outcome.memory).contents(case.launch.buffers["out"])


def _fills_with_zero(workers: Workers, device: Device) -> bool:
    outcome, rows = _masked_copy(lambda case: workers.launch([case], routine=True))
    if rows is None or rows[0].tolist() != list(range(1, 33)):
        reason = (outcome.message.strip().splitlines() or ["a plain copy comes out wrong"])[-1]
        raise CannotRun(f"The device {device.name} cannot run a Triton kernel: {reason.rstrip('.')}.")
    return not rows[1, 16:].any()


def _try_interpreter(workers: Workers) -> tuple[str, bool]:
    try:
        described = workers.interpreter.call(_DESCRIBE)
    except CannotRun as error:
        return str(error).rstrip("."), False
    outcome, rows = _masked_copy(workers.interpret)
    if rows is None:
        return f"it cannot run a plain copy ({outcome.message.strip().splitlines()[-1]})", False
    if rows[0].tolist() != list(range(1, 33)):
        return f"with NumPy {described['numpy']} it loses stores; Triton 3.0 and 3.1 need NumPy 1", False
    return "", described["patched"]
