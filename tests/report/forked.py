"""Running many scripts for the price of one import of torch: each gets a forked process."""

import json
import os
import runpy
import subprocess
import sys
import tempfile
import traceback
from collections import namedtuple

Ran = namedtuple("Ran", "status output")


def run_scripts(scripts, **variables):
    """How each script ended, by its path."""
    with tempfile.TemporaryDirectory() as cache:
        done = subprocess.run(
            [sys.executable, "-P", __file__, *scripts],
            env=os.environ | {"TRITON_CACHE_DIR": cache, "OMP_NUM_THREADS": "1"} | variables,
            capture_output=True,
            text=True,
            timeout=300,
        )
    assert done.returncode == 0, done.stderr
    return {script: Ran(*ran) for script, ran in zip(scripts, json.loads(done.stdout), strict=True)}


def _in_child(script):
    with tempfile.TemporaryFile("w+") as log:
        if not (pid := os.fork()):
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
            status = 99  # A traceback must not pass for one of the script's own statuses.
            try:
                runpy.run_path(script, run_name="__main__")
            except SystemExit as ended:
                status = ended.code
            except BaseException:
                traceback.print_exc()
            sys.stdout.flush()
            os._exit(status)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        log.seek(0)
        return status, log.read()


if __name__ == "__main__":
    import torch  # noqa: F401
    import triton.runtime.interpreter  # noqa: F401

    print(json.dumps([_in_child(script) for script in sys.argv[1:]]))
