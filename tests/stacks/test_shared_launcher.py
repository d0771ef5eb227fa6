"""Triton's real launchers, built against a stand-in for the driver that prints what it is given."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tritonfuzz.stacks import Stack, worker

DRIVER = r"""
#include <stdio.h>
#include <string.h>
int cuCtxGetCurrent(void **context) { *context = context; return 0; }
int cuPointerGetAttribute(long *out, int attribute, long pointer) { *out = pointer; return 0; }
int cuCtxSetCurrent() { return 0; }
int cuDeviceGet() { return 0; }
int cuDevicePrimaryCtxRetain() { return 0; }
int cuFuncSetAttribute() { return 0; }
int cuGetErrorString() { return 0; }
static int show(void **p) {
  printf("%ld %d %g %ld %ld\n", *(long *)p[0], *(int *)p[1], *(float *)p[2], *(long *)p[3], *(long *)p[4]);
  return fflush(stdout);
}
int cuLaunchKernelEx(void *config, void *function, void **p, void **extra) { return show(p); }
int cuLaunchKernel(void *f, int x, int y, int z, int a, int b, int c, int shared, void *s, void **p) {
  return show(p);
}
"""

SCRIPT = """
import importlib.util, sys, triton, triton.language as tl
from triton.backends.compiler import GPUTarget

spec = importlib.util.spec_from_file_location("launcher", sys.argv[1])
spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
if module.built_launcher() is None:
    sys.exit(77)

class Driver:
    get_current_device = get_current_stream = lambda *_: 0
    get_current_target = lambda _: GPUTarget("cuda", 90, 32)

class Pointer:
    dtype = tl.float32
    data_ptr = lambda _: 4096

@triton.jit
def kernel(x, one, n, BLOCK: tl.constexpr, scale, big, y):
    tl.store(x + n + big + one, scale + tl.load(y))

triton.runtime.driver.set_active(Driver())
arguments = [Pointer(), 1, -7, 8, 1.5, -(2**40), Pointer()]
compiled = kernel.run(*arguments, grid=(1,), warmup=True)
if len(compiled.src.signature) < len(arguments):
    del arguments[3]
for shared in (False, True):
    with module.sharing(shared):
        launcher = module.built_launcher()(compiled.src, compiled.metadata)
        launcher(1, 1, 1, 0, 0, compiled.packed_metadata, None, None, None, *arguments)
    assert bool(getattr(launcher, "slot_types", None)) == shared
"""


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs a C compiler")
def test_the_shared_launcher_hands_the_driver_what_the_real_one_does(tmp_path):
    (tmp_path / "driver.c").write_text(DRIVER)
    (tmp_path / "script.py").write_text(SCRIPT)
    library = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", "libcuda.so.1"]
    subprocess.run(["gcc", "driver.c", *library], cwd=tmp_path, check=True)
    (tmp_path / "libcuda.so").symlink_to("libcuda.so.1")
    folders = dict.fromkeys(["TRITON_LIBCUDA_PATH", "LD_LIBRARY_PATH", "TRITON_CACHE_DIR"], str(tmp_path))
    done = subprocess.run(
        [sys.executable, "script.py", Path(worker.__file__).with_name("launcher.py")],
        cwd=tmp_path,
        env=Stack(environment=folders).environ(),
        capture_output=True,
        text=True,
    )
    if done.returncode == 77:
        pytest.skip("this Triton builds no launchers")
    assert done.stdout.splitlines() == [f"4096 -7 1.5 {-(2**40)} 4096"] * 2, done.stderr
