"""What a check holds against a launch, with no compiler and no executor."""

import textwrap
from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from tests.commands.check.launches import holding
from tritonfuzz.capture import Captured, Place
from tritonfuzz.case import Buffer, Case, Constexpr, Launch, Program, Role, Scalar, dtypes, site_of
from tritonfuzz.commands.check.mistakes import Blamer
from tritonfuzz.commands.check.sizing import evaluate_sample, is_evaluable
from tritonfuzz.commands.check.work import CheckProduct
from tritonfuzz.reference import Capabilities, Invalid, Unevaluable, analyse

CAPABILITIES = replace(Capabilities(), zero_fill=True)


def numbers(*shape, dtype="float32"):
    return holding(np.arange(1, np.prod(shape) + 1).reshape(shape), dtype)


def zeros(*shape, dtype="float32"):
    return holding(np.zeros(shape), dtype)


def empty(*shape, dtype="float32"):
    return Buffer("", dtypes.named(dtype), shape, Role.OUTPUT)


def huge(*shape):
    return replace(empty(*shape, dtype="int8"), is_omitted=True)


def launched(body, grid=(1,), **values):
    """The body starts on line 3. A parameter whose name starts with `B` is a constexpr."""
    parameters = ", ".join(f"{name}: tl.constexpr" if name[0] == "B" else name for name in values)
    lines = textwrap.indent(textwrap.dedent(body).strip(), "    ")
    arguments = tuple(
        replace(value, name=name)
        if isinstance(value, Buffer)
        else (Constexpr if name[0] == "B" else Scalar)(name, value)
        for name, value in values.items()
    )
    program = Program.parse(f"@triton.jit\ndef kernel({parameters}):\n{lines}")
    return Case(program, Launch(arguments, tuple(map(str, grid))), "captured:test")


def blamed(case, **fields):
    program, lines = case.program, case.program.text.splitlines()
    found = {site_of(node): program.line_of(site_of(node)) for node in program.statements}
    places = {site: Place("kernels.py", line, lines[line - 1]) for site, line in found.items()}
    profile, product = SimpleNamespace(versions={"Triton": "3"}), CheckProduct()
    work = SimpleNamespace(capabilities=CAPABILITIES, product=product, profile=profile)
    blamer = Blamer(Captured("kernel", case, places, **fields), case, work)
    try:
        if not is_evaluable(case):
            raise Unevaluable
        analysis = analyse(case, CAPABILITIES)
        sample = evaluate_sample(case, analysis)
    except Invalid as error:
        blamer.invalid(error)
    except Unevaluable:
        blamer.finds_overrun()
    else:
        if not blamer.finds_fault_in(sample.evaluation, sample.programs):
            blamer.find_tuning_mistakes(sample)
    return product


def bug_of(case, **fields):
    (bug,) = blamed(case, **fields).bugs.values()
    return bug


def is_clean(case, **fields):
    product = blamed(case, **fields)
    return not (product.bugs or product.warnings)
