"""Shrinking a failure: the recipe, then the kernel, then shapes and data."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from ..executors import Symptom
from ..mutations import Variant, replay
from ..reference import Unevaluable, evaluate_sampled
from .passes import descriptors, expressions, inlining, launch, layouts, partitions, statements
from .passes.data import simplify_data
from .passes.isolate import isolate_an_operation
from .passes.polish import polish
from .problem import OutOfTime, Problem

Pass = Callable[[Problem], None]

_OPENING: tuple[Pass, ...] = (
    launch.shrink_grid,
    statements.drop_dead_code,
    statements.keep_wrong_output,
    launch.reset_options,
    launch.separate_aliases,
    isolate_an_operation,
    inlining.fold_constants,
    statements.run_one_program,
    layouts.use_plain_layouts,
)
"""Cheap passes that remove much."""

_ROUND: tuple[Pass, ...] = (
    statements.store_an_intermediate,
    statements.delete_statements,
    statements.unwrap_control_flow,
    partitions.simplify_partitions,
    inlining.inline_helpers,
    inlining.drop_unused_parameters,
    expressions.use_built_in_combiners,
    expressions.split_tuples,
    inlining.fold_scalars,
    inlining.fold_constants,
    inlining.drop_identities,
    statements.run_one_program,
    expressions.load_recorded_values,
    expressions.load_unpacked_values,
    statements.discard_results,
    statements.simplify_stores,
    layouts.bypass_shared_memory,
    layouts.drop_views,
    layouts.merge_layouts,
    layouts.use_plain_layouts,
    layouts.share_layouts,
    descriptors.move_descriptors,
    launch.shrink_tiles,
    descriptors.simplify_descriptors,
    inlining.inline_trivial_variables,
    launch.flatten_tiles,
    expressions.drop_optional_arguments,
    expressions.overwrite_updates,
    expressions.simplify_expressions,
    launch.shrink_numbers,
    launch.shrink_large_numbers,
    launch.separate_aliases,
    launch.reset_options,
    launch.use_plain_types,
    statements.drop_dead_code,
)

_CLOSING: tuple[Pass, ...] = (launch.launch_again, launch.trim_buffers, simplify_data, polish)
_CLOSING_SECONDS = 5
"""The time for each closing pass. They run even when time is up, since they make a script readable."""


def shrink_recipe(problem: Problem, variant: Variant) -> Variant:
    """Returns the variant with every mutation dropped that the failure does not need."""
    with suppress(OutOfTime):
        index = len(variant.recipe)
        while index := min(index, len(variant.recipe)):
            index -= 1
            recipe = variant.recipe[:index] + variant.recipe[index + 1 :]
            with suppress(Unevaluable):
                shorter = replay(variant.base, recipe, problem.capabilities)
                if problem.adopt_if_failing(
                    problem.specified(shorter.case, evaluate_sampled(shorter.case, problem.capabilities))
                ):
                    variant = shorter
    return variant


def shrink_case(problem: Problem) -> bool:
    """Runs the passes until none helps. Returns False if time ran out first."""
    finished = False
    with suppress(OutOfTime):
        for step in _OPENING:
            problem.apply(step)
        # A round ends the work once every pass has seen the best case.
        fruitless, rounds = 0, _ROUND * 20
        for step in rounds:
            before = problem.size
            problem.apply(step)
            fruitless = fruitless + 1 if problem.size == before else 0
            if fruitless == len(_ROUND):
                break
        finished = True
    if finished or problem.failure.symptom is not Symptom.COMPILE_HANG:
        for step in _CLOSING:
            problem.budget = replace(
                problem.budget, deadline=problem.budget.extra(_CLOSING_SECONDS), stop=threading.Event()
            )
            with suppress(OutOfTime):
                problem.apply(step)
    return finished
