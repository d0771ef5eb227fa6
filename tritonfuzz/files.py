"""Writing so that no file is ever half there."""

from pathlib import Path


def write_whole(file: Path, data: bytes) -> None:
    staged = file.with_name(f".{file.name}.part")
    try:
        staged.write_bytes(data)
        staged.replace(file)
    finally:
        staged.unlink(missing_ok=True)
