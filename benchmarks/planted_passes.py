"""A set-up hook for Triton 3.9.0 that plants one fault: after one pass, it edits one rare form of IR.

`PLANTED_FAULT` names the fault. Without it the hook does nothing, so both stacks of a diff may have it.
"""

import importlib
import os
import re
import tempfile
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple


class PlantedEdit(NamedTuple):
    adder: str
    """The function that adds the pass. The edit follows its first run."""
    form: str
    replacement: str


FAULTS = {
    "signed-minimum": PlantedEdit("add_combine", r"arith\.minui ", "arith.minsi "),
    "atomic-or": PlantedEdit("add_coalesce", r"tt\.atomic_rmw xor,", "tt.atomic_rmw or,"),
    "rounding": PlantedEdit("add_remove_layout_conversions", r"rounding = rtz", "rounding = rtne"),
    "short-wait": PlantedEdit("add_pipeline", r"(ttg\.async_wait .*\{num = )4 ", r"\g<1>5 "),
    "warp-minimum": PlantedEdit("add_to_llvmir", r"(nvvm\.redux\.sync +)max ", r"\g<1>min "),
}
_STAGES = ("make_ttir", "make_ttgir", "gluon_to_ttgir", "make_llir")


class _Replaceable:
    """Stands for a module or a pass manager, so that another can take its place in the middle of a stage."""

    def __init__(self, held: Any) -> None:
        self.held = held

    def __getattr__(self, name: str) -> Any:
        return getattr(self.held, name)


def _real(value: Any) -> Any:
    return value.held if isinstance(value, _Replaceable) else value


class _SplitManager(_Replaceable):
    """A pass manager that may be cut in two, with the edit between the halves."""

    def __init__(self, ir: Any, context: Any, edit: PlantedEdit) -> None:
        super().__init__(ir.pass_manager(context))
        self._ir, self._context, self._edit, self._first = ir, context, edit, None

    def added(self, adder: str) -> None:
        if adder == self._edit.adder and self._first is None:
            self._first, self.held = self.held, self._ir.pass_manager(self._context)
            self.held.enable_debug()

    def run(self, module: _Replaceable, *rest: Any) -> None:
        if self._first is not None:
            self._first.run(module.held, *rest)
            if re.search(self._edit.form, module.held.str_nodebug()):
                module.held = self._edited(str(module.held))
        self.held.run(module.held, *rest)

    def _edited(self, text: str) -> Any:
        with tempfile.NamedTemporaryFile("w", suffix=".mlir") as file:
            file.write(re.sub(self._edit.form, self._edit.replacement, text))
            file.flush()
            module = self._ir.parse_mlir_module(file.name, self._context)
        module.context = self._context
        return module


class _Bindings:
    """A module of Triton's bindings as the backend sees it, which takes the stand-ins as arguments."""

    def __init__(self, module: ModuleType, edit: PlantedEdit) -> None:
        self._module, self._edit = module, edit

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._module, name)
        if isinstance(found, ModuleType):
            return _Bindings(found, self._edit)
        if name == "pass_manager":
            return lambda context: _SplitManager(self._module, context, self._edit)
        if isinstance(found, type) or not callable(found):
            return found

        def call(*arguments: Any, **keywords: Any) -> Any:
            made = found(*map(_real, arguments), **keywords)
            if arguments and isinstance(arguments[0], _SplitManager):
                arguments[0].added(name)
            return made

        return call


def _on_stand_in(stage: Callable[..., Any], place: int) -> Callable[..., Any]:
    def run(*arguments: Any) -> Any:
        return _real(stage(*arguments[:place], _Replaceable(arguments[place]), *arguments[place + 1 :]))

    return run


def plant(edit: PlantedEdit) -> None:
    compiler: Any = importlib.import_module("triton.backends.nvidia.compiler")
    for name in ("ir", "passes", "nvidia", "llvm"):
        setattr(compiler, name, _Bindings(getattr(compiler, name), edit))
    backend, own_hash = compiler.CUDABackend, compiler.CUDABackend.hash
    for name in _STAGES:
        is_static = isinstance(vars(backend)[name], staticmethod)
        stage = _on_stand_in(getattr(backend, name), 0 if is_static else 1)
        setattr(backend, name, staticmethod(stage) if is_static else stage)
    # Triton's cache would otherwise hand one stack the kernels of the other.
    backend.hash = lambda self: f"{own_hash(self)}{edit}"


if os.environ.get("PLANTED_FAULT"):
    plant(FAULTS[os.environ["PLANTED_FAULT"]])
