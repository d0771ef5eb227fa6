// ConvertTritonGPUToLLVM fails on this function: 'llvm.fptrunc' op result #0 must be floating point LLVM type or LLVM
// dialect-compatible vector of floating point LLVM type, but got 'i8'
// RUN: triton-opt %s -convert-triton-gpu-to-llvm='compute-capability=90 ptx-version=94' | FileCheck %s

module attributes {ttg.global_scratch_memory_alignment = 1 : i32, ttg.global_scratch_memory_size = 0 : i32, "ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.profile_scratch_memory_alignment = 1 : i32, ttg.profile_scratch_memory_size = 0 : i32, ttg.shared = 0 : i32, ttg.target = "cuda:90", ttg.tensor_memory_size = 0 : i32, "ttg.threads-per-warp" = 32 : i32, "ttg.total-num-warps" = 4 : i32, "ttng.two-ctas" = false} {
  // CHECK-LABEL: @kernel(
  tt.func @kernel(%arg0: f32) attributes {ttg.global_scratch_memory_alignment = 1 : i32, ttg.global_scratch_memory_size = 0 : i32, ttg.profile_scratch_memory_alignment = 1 : i32, ttg.profile_scratch_memory_size = 0 : i32} {
    %0 = arith.truncf %arg0 : f32 to f8E4M3FN
    tt.return
  }
}
