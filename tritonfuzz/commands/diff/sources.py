"""Gathering the stored cases that a diff starts with."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from ...choices import SeededChoices
from ...engine.store import CAMPAIGN_FILE
from ...errors import CannotRun
from ...executors import Kind
from ...files import DAMAGE, describe_damage
from ...mutations import Variant
from ...triage.known import KnownBug
from ...triage.records import dump_variant, load_stored
from ..fuzz.stored import KeptCase
from ..fuzz.variants import unpack

_NOT_OF_THE_COMPILER = (Kind.INTERPRETER, Kind.SLOW_CODE, Kind.KERNEL_BUG)


def stored_cases(bugs: Sequence[KnownBug], folders: Sequence[Path]) -> tuple[KeptCase, ...]:
    """The user's findings come first, then miscompiles, and hangs late, since time may run out."""
    compiled = (bug for bug in bugs if bug.key.identity.kind not in _NOT_OF_THE_COMPILER)
    ordered = sorted(
        compiled, key=lambda b: (b.key.identity.kind is Kind.COMPILE_HANG, not b.key.identity.is_miscompile)
    )
    own = [case for folder in folders for case in _cases_in(folder)]
    cases = (*(KeptCase(bug.key.id, bug.stored, bug.link) for bug in ordered), *own)
    return tuple(sorted(cases, key=lambda case: not case.is_own_finding))


def _cases_in(folder: Path) -> Iterator[KeptCase]:
    """Yields the findings and the kept cases of every campaign below a folder, which it only reads."""
    files, stores = sorted(folder.rglob("repro.json")), sorted(folder.rglob(CAMPAIGN_FILE))
    if not (files or stores):
        raise CannotRun(f"{folder} holds neither reproducers nor a campaign.")
    for file in files:
        yield replace(_kept(str(file.parent), load_stored(file.parent).variant), is_own_finding=True)
    for file in stores:
        try:
            with closing(sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro", uri=True)) as database:
                for id, packed in database.execute("SELECT id, packed FROM kept").fetchall():
                    case = unpack(packed, SeededChoices(id))
                    yield _kept(f"{file}: {id}", Variant(case, (), case))
        except (sqlite3.DatabaseError, *DAMAGE) as error:
            raise CannotRun(f"Cannot read the kept cases of {file}: {describe_damage(error)}.") from error


def _kept(name: str, variant: Variant) -> KeptCase:
    return KeptCase(name, json.dumps(dump_variant(variant)).encode())
