"""The seed kernels of `corpus/`, and the check of their references against the evaluator.

A seed file is an ordinary Triton module, but is never imported: its kernels are read as syntax, and the
rest runs without the imports of Triton and, until `Seed.jax` is called, of JAX.
"""

from __future__ import annotations

import ast
import importlib.util
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from .case import Argument, Array, Case, Constexpr, DType, Language, Launch, Program, Role, Scalar
from .case.inputs import draw_inputs
from .case.syntax import is_constexpr
from .choices import Choices
from .errors import CannotRun
from .reference import Capabilities, Evaluation, TargetCapabilities
from .seedkit import Space
from .semantics import round_to
from .stacks.features.renamed import OLDER_NAMES
from .text import joined

_PACKAGE = Path(__file__).resolve().parent
_FOLDERS = (_PACKAGE / "_data" / "corpus", _PACKAGE.parent / "corpus")
"""Where the seeds are in an installed wheel, and where they are in a checkout."""

_FUNCTIONS = ("launch", "in_python", "in_jax")
_ZERO_FILL = "zero_fill"
"""A seed lists this in `NEEDS` if it computes with the masked elements of a load that has no `other`."""


@dataclass(frozen=True)
class Seed:
    path: Path
    source: str = field(repr=False)
    program: Program = field(repr=False, compare=False)
    needs: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    """Shell patterns for the targets that it can be written for. With none, one launch suits every target."""

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def language(self) -> Language:
        return self.program.language

    @property
    def requirements(self) -> str:
        """What a stack must have for it, in words."""
        wanted = [f"the language {self.language}", *self.needs]
        return joined([*wanted, f"a target like {' or '.join(self.targets)}"] if self.targets else wanted)

    def available(self, capabilities: Capabilities) -> bool:
        if self.language not in capabilities.languages:
            return False
        if self.targets:
            return bool(self._targets_in(capabilities))
        return capabilities.has(*self.needs) and (capabilities.zero_fill or _ZERO_FILL not in self.needs)

    def _targets_in(self, capabilities: Capabilities) -> list[TargetCapabilities]:
        matching = (target for target in capabilities.targets if target.matches(*self.targets))
        return [target for target in matching if capabilities.on(target).has(self.language, *self.needs)]

    def draw(self, choices: Choices, capabilities: Capabilities) -> Case:
        """Draws a launch from the seed's space, with exact inputs, for one of its targets if it has any."""
        program, written_for = self.program, ""
        if self.targets:
            if not (targets := self._targets_in(capabilities)):
                raise CannotRun(f"The seed kernel {self.name} needs {self.requirements}.")
            target = choices.pick(targets)
            capabilities, written_for = capabilities.on(target), target.name
            program = _respelled(program, capabilities)
        with _blaming(self.path):
            launch = _bound(self._function("launch")(Space(choices, capabilities)), program)
        return draw_inputs(Case(program, launch, f"corpus:{self.name}", written_for), choices)

    def is_kernel_of(self, case: Case) -> bool:
        """A reduced case keeps its origin, but the seed's own references no longer speak for it."""
        ours, theirs = self.program.text, case.program.text
        for name, older in OLDER_NAMES.items():
            ours, theirs = (text.replace(f"{name}(", f"{older}(") for text in (ours, theirs))
        return ours == theirs

    def python(self, case: Case) -> dict[str, Array]:
        """Computes the final contents of each writable buffer with the seed's plain Python reference."""
        function, arrays = self._function("in_python"), _arrays(case.launch)
        with np.errstate(all="ignore"):
            _apply(function, arrays | _numbers(case.launch))
        return {name: arrays[name] for name, buffer in case.launch.buffers.items() if buffer.writable}

    def jax(self, case: Case) -> dict[str, Array]:
        """Like `python`, with the seed's JAX reference. This imports JAX and enables its 64-bit types."""
        import jax

        jax.config.update("jax_enable_x64", True)
        compiled = _jitted(self._function("in_jax", with_jax=True), **_numbers(case.launch))
        with jax.default_device(jax.devices("cpu")[0]):
            results = compiled(_arrays(case.launch))
        return {
            name: _stored(buffer.dtype, np.asarray(results[_short(name)])).reshape(buffer.shape)
            for name, buffer in case.launch.buffers.items()
            if buffer.writable
        }

    def _function(self, name: str, with_jax: bool = False) -> Callable[..., Any]:
        function: Callable[..., Any] = _host_code(self.path, self.source, with_jax)[name]
        return function


@cache
def load_seeds() -> list[Seed]:
    """Loads the seeds that ship with the package, sorted by name."""
    for folder in _FOLDERS:
        if paths := sorted(folder.glob("*.py"), key=lambda path: path.stem):
            return [load_seed(path) for path in paths]
    raise CannotRun(f"There is no seed corpus in {_FOLDERS[0]} or {_FOLDERS[1]}; reinstall tritonfuzz.")


def load_seed(path: Path) -> Seed:
    with _blaming(path):
        source = importlib.util.decode_source(path.read_bytes())
        kernels = [node for node in ast.parse(source, path.name).body if _is_kernel(node)]
        if not kernels:
            raise ValueError("it has no @triton.jit or @gluon.jit function")
        program = Program.parse("\n".join(map(ast.unparse, kernels)))
        names = _host_code(path, source, False)
        for name in _FUNCTIONS:
            if not inspect.isfunction(names.get(name)):
                raise ValueError(f"it has no function {name}")
        known = {*program.parameters, *map(_short, program.parameters)}
        for name in _FUNCTIONS[1:]:
            if unknown := sorted(inspect.signature(names[name]).parameters.keys() - known):
                raise ValueError(f"{name} takes {unknown[0]}, which the kernel does not")
        for name in ("NEEDS", "TARGETS"):
            if not isinstance(names.get(name, ()), tuple):
                raise ValueError(f"{name} is not a tuple")
        if program.language is Language.GLUON and not names.get("TARGETS"):
            raise ValueError("a Gluon seed lists its TARGETS")
        return Seed(path, source, program, names.get("NEEDS", ()), names.get("TARGETS", ()))


def disagreement(case: Case, evaluation: Evaluation, outputs: Mapping[str, Array]) -> str | None:
    """Describes a written, defined element on which `outputs` leave the evaluator's bound, or returns None.

    There is no tolerance. The bound holds for every correct run of the kernel, so it holds for a reference
    that rounds where the kernel's types do. Zeros' signs and NaN payloads are not compared.
    """
    for name, expected in evaluation.outputs.items():
        buffer = case.launch.buffers[name]
        if name not in outputs or np.shape(outputs[name]) != buffer.shape:
            return f"there is no result of shape {buffer.shape} for {name}"
        ours, theirs = expected.values, _stored(buffer.dtype, outputs[name])
        with np.errstate(all="ignore"):
            theirs = theirs.astype(ours.dtype)
            agree = theirs == ours
            if buffer.dtype.is_float:
                agree |= (np.abs(theirs - ours) <= expected.bound) | (np.isnan(theirs) & np.isnan(ours))
        compared = expected.written & np.isfinite(expected.bound)
        if len(wrong := np.argwhere(compared & ~agree)):
            at = tuple(wrong[0].tolist())
            return (
                f"{name}{list(at)} is {theirs[at]}, but the evaluator gives {ours[at]} "
                f"within {expected.bound[at]:.3g} ({len(wrong)} of {compared.sum()} elements differ)"
            )
    return None


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"
        raise CannotRun(f"The seed {path} is malformed: {cause}.") from error


def _is_kernel(node: ast.stmt) -> bool:
    decorators = node.decorator_list if isinstance(node, ast.FunctionDef) else []
    called = {ast.unparse(d.func if isinstance(d, ast.Call) else d) for d in decorators}
    return any(language.decorator in called for language in Language)


def _respelled(program: Program, capabilities: Capabilities) -> Program:
    """Gives each operation its older name where the stack lacks the present one."""
    text = program.text
    for name, older in OLDER_NAMES.items():
        if not capabilities.has(name):
            text = text.replace(f"{name}(", f"{older}(")
    return program if text == program.text else Program.parse(text)


def _imports(node: ast.stmt, package: str) -> bool:
    if isinstance(node, ast.ImportFrom):
        modules = [node.module or ""]
    else:
        modules = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
    return any(module.partition(".")[0] == package for module in modules)


@cache
def _host_code(path: Path, source: str, with_jax: bool) -> dict[str, Any]:
    """Executes a seed file without its kernels and its imports of Triton, and returns the names it
    defines."""
    body = [
        node
        for node in ast.parse(source).body
        if not (_is_kernel(node) or _imports(node, "triton") or (_imports(node, "jax") and not with_jax))
    ]
    names: dict[str, Any] = {"__name__": f"corpus.{path.stem}"}
    exec(compile(ast.Module(body, []), path, "exec"), names)
    return names


@lru_cache(maxsize=16, typed=True)
def _jitted(function: Callable[..., Any], /, **numbers: Any) -> Any:
    """Compiles a JAX reference as a function of the arrays, so that one compile serves every input set."""
    import jax

    # By default XLA may skip a cast to a narrow type and back, which the kernel does not.
    options = {"xla_allow_excess_precision": False}
    return jax.jit(lambda arrays: _apply(function, arrays | numbers), compiler_options=options)


def _bound(launch: Launch, program: Program) -> Launch:
    """Puts the arguments in the kernel's order, and makes a number a constexpr where the kernel says so."""
    described = {each.of: launch[each.of] for each in launch.descriptors.values()}
    given = [argument.name for argument in launch.arguments if argument.name not in described]
    if unmatched := sorted(set(given) ^ set(program.parameters)):
        raise ValueError(f"the launch and the kernel do not both have {', '.join(unmatched)}")
    arguments: list[Argument] = []
    for parameter in program.kernel.args.args:
        argument, constant = launch[parameter.arg], is_constexpr(parameter.annotation)
        if constant and isinstance(argument, Scalar):
            argument = Constexpr(argument.name, argument.value)
        if constant != isinstance(argument, Constexpr):
            raise ValueError(f"{argument.name} is a constexpr in only one of the launch and the kernel")
        arguments.append(argument)
    launch = replace(launch, arguments=(*arguments, *described.values()))
    if not 1 <= len(launch.grid_size) <= 3:
        raise ValueError("a grid has one to three axes")
    return launch


def _short(name: str) -> str:
    """Returns a reference's name for a kernel parameter: the array behind `x_ptr` or `x_desc` is `x`."""
    return name.removesuffix("_ptr").removesuffix("_desc")


def _apply(function: Callable[..., Any], values: Mapping[str, Any]) -> Any:
    named = {_short(name): value for name, value in values.items()} | dict(values)
    return function(**{name: named[name] for name in inspect.signature(function).parameters})


def _arrays(launch: Launch) -> dict[str, Any]:
    """Copies the contents of each buffer. An output starts as zeros."""
    return {
        name: np.zeros(b.shape, b.dtype.numpy) if b.role is Role.OUTPUT else np.array(b.data)
        for name, b in launch.buffers.items()
    }


def _numbers(launch: Launch) -> dict[str, Any]:
    """Returns the scalars and constexprs. A run-time float becomes float32, as the kernel receives it."""
    return {
        a.name: np.float32(a.value) if isinstance(a, Scalar) and isinstance(a.value, float) else a.value
        for a in launch.arguments
        if isinstance(a, Scalar | Constexpr)
    }


def _stored(dtype: DType, values: Array) -> Array:
    """Rounds the values once, to what a buffer of that type would hold."""
    with np.errstate(all="ignore"):
        return (round_to(dtype, values) if dtype.is_float else np.asarray(values)).astype(dtype.numpy)
