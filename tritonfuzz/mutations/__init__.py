"""Edits that keep a case's meaning on every input. See docs/mutations.md."""

from .catalogue import MUTATIONS
from .meaning import changed_meaning
from .mutation import Mutation
from .recipes import Variant, dump_recipe, load_recipe, mutate, replay

__all__ = [
    "MUTATIONS",
    "Mutation",
    "Variant",
    "changed_meaning",
    "dump_recipe",
    "load_recipe",
    "mutate",
    "replay",
]
