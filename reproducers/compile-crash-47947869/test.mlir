// NVGPUWarpSpecialization fails on this function: TaskIdPropagation.cpp: Assertion `isa<scf::IfOp>(defOp) ||
// isa<scf::ForOp>(defOp)' failed
// RUN: triton-opt %s -nvgpu-warp-specialization='dump-intermediate-steps=false num-stages=3' | FileCheck %s

module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32, "ttng.two-ctas" = false} {
  // CHECK-LABEL: @kernel(
  tt.func @kernel(%arg0: i1, %arg1: i32, %arg2: i32, %arg3: i32) {
    scf.for %arg4 = %arg1 to %arg2 step %arg3  : i32 {
      scf.while : () -> () {
        scf.condition(%arg0)
      } do {
        scf.yield
      }
    } {tt.warp_specialize}
    tt.return
  }
}
