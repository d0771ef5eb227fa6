"""Manages what compiles leave on disk: each client's kernels, and the digests of optimised IR."""

from __future__ import annotations

import hashlib
import importlib
import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

DIGEST_BYTES = 8
_SLOTS = 2**17
_LOCATION = re.compile(r"^#loc.*\n| loc\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)", re.M)
_VALUE = re.compile(r"%[\w.$-]+")

_state: dict[str, Any] = {"kernels": None}


def redirect_kernels() -> None:
    """Caches kernels in the client's own folder, which it can empty safely. Launchers stay shared."""
    compiler: Any = importlib.import_module("triton.compiler.compiler")
    get_cache_manager = compiler.get_cache_manager

    def redirected(key: str) -> Any:
        shared = os.environ["TRITON_CACHE_DIR"]
        os.environ["TRITON_CACHE_DIR"] = _state["kernels"] or shared
        try:
            manager = get_cache_manager(key)
        finally:
            os.environ["TRITON_CACHE_DIR"] = shared
        if _state["kernels"] and type(manager).__name__ == "FileCacheManager":
            manager.put = partial(_put_directly, manager.cache_dir, manager.put)
        return manager

    compiler.get_cache_manager = redirected


def _put_directly(folder: str, put: Callable[..., str], data: Any, filename: str, binary: bool = True) -> str:
    """Triton stages each file in a folder of its own, which takes a tenth of a compile's time.

    One client's folder has one writer. Only the list of a kernel's files, which comes last, must be whole.
    """
    if filename.startswith("__grp__"):
        return put(data, filename, binary)
    file = Path(folder, filename)
    file.write_bytes(data if isinstance(data, bytes) else str(data).encode())
    return str(file)


def use_folder(kernels: str | None) -> None:
    _state["kernels"] = kernels


def digest(module: Any, *context: Any) -> bytes:
    """Hashes the IR, ignoring source locations and the names of values."""
    text = module.str_nodebug() if hasattr(module, "str_nodebug") else _LOCATION.sub("", str(module))
    numbers: dict[str, str] = {}
    text = _VALUE.sub(lambda name: numbers.setdefault(name[0], f"%{len(numbers)}"), text)
    return hashlib.blake2b(f"{context}{text}".encode(), digest_size=DIGEST_BYTES).digest()


def was_seen(table: str, digest: bytes) -> bool:
    """The table is a file of fixed size, in which a digest may push out an older one."""
    try:
        with open(table, "rb", buffering=0) as file:
            return os.pread(file.fileno(), DIGEST_BYTES, _place(digest)) == digest
    except FileNotFoundError:
        return False


def mark_seen(table: str, digest: bytes) -> None:
    file = os.open(table, os.O_WRONLY | os.O_CREAT, 0o666)
    try:
        os.pwrite(file, digest, _place(digest))
    finally:
        os.close(file)


def _place(digest: bytes) -> int:
    return int.from_bytes(digest, "little") % _SLOTS * DIGEST_BYTES
