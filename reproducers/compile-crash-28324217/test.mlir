// TritonGPUAutomaticWarpSpecialization leaves invalid IR: 'scf.if' op partition ids in attr ttg.partition does not contain
// partition ids of all child ops
// RUN: triton-opt %s -tritongpu-automatic-warp-specialization=num-stages=3 | FileCheck %s

#blocked = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [2, 16], warpsPerCTA = [4, 1], order = [1, 0]}>
#linear = #ttg.linear<{register = [[0, 1], [0, 2], [0, 4], [0, 8], [0, 16]], lane = [[1, 0], [2, 0], [4, 0], [8, 0], [0, 32]], warp = [[16, 0], [32, 0]], block = []}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 32}>
#shared1 = #ttg.nvmma_shared<{swizzlingByteWidth = 32, transposed = false, elementBitWidth = 32}>
#smem = #ttg.shared_memory
#tmem = #ttng.tensor_memory_encoding<blockM = 64, blockN = 64, colStride = 1>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:100", "ttg.threads-per-warp" = 32 : i32, "ttng.two-ctas" = false} {
  // CHECK-LABEL: @kernel(
  tt.func @kernel(%arg0: tensor<64x64xf32, #blocked>, %arg1: i32, %arg2: i1, %arg3: tensor<8x64xf32, #blocked>, %arg4: tensor<64x8xf32, #blocked>, %arg5: !tt.tensordesc<64x64xf32, #shared>, %arg6: i1, %arg7: i32, %arg8: i32, %arg9: i32) {
    %false = arith.constant false
    %result, %token = ttng.tmem_alloc : () -> (!ttg.memdesc<64x64xf32, #tmem, #ttng.tensor_memory, mutable>, !ttg.async.token)
    %result_0, %token_1 = ttng.tmem_alloc : () -> (!ttg.memdesc<64x64xf32, #tmem, #ttng.tensor_memory, mutable>, !ttg.async.token)
    %0:2 = scf.for %arg10 = %arg8 to %arg9 step %arg7 iter_args(%arg11 = %token, %arg12 = %token_1) -> (!ttg.async.token, !ttg.async.token)  : i32 {
      %1 = ttg.local_alloc %arg4 {loop.cluster = 1 : i32, loop.stage = 2 : i32} : (tensor<64x8xf32, #blocked>) -> !ttg.memdesc<64x8xf32, #shared1, #smem>
      %2 = ttg.local_alloc %arg3 {loop.cluster = 1 : i32, loop.stage = 2 : i32} : (tensor<8x64xf32, #blocked>) -> !ttg.memdesc<8x64xf32, #shared, #smem>
      %3 = ttng.tc_gen5_mma %1, %2, %result[%arg11], %false, %arg6 {loop.cluster = 1 : i32, loop.stage = 2 : i32, tt.self_latency = 1 : i32} : !ttg.memdesc<64x8xf32, #shared1, #smem>, !ttg.memdesc<8x64xf32, #shared, #smem>, !ttg.memdesc<64x64xf32, #tmem, #ttng.tensor_memory, mutable>
      %4 = ttng.tc_gen5_mma %1, %2, %result_0[%arg12], %false, %arg6 {loop.cluster = 1 : i32, loop.stage = 2 : i32, tt.self_latency = 1 : i32} : !ttg.memdesc<64x8xf32, #shared1, #smem>, !ttg.memdesc<8x64xf32, #shared, #smem>, !ttg.memdesc<64x64xf32, #tmem, #ttng.tensor_memory, mutable>
      %5:2 = scf.if %arg2 -> (!ttg.async.token, !ttg.async.token) {
        %result_2, %token_3 = ttng.tmem_load %result_0[%4] : !ttg.memdesc<64x64xf32, #tmem, #ttng.tensor_memory, mutable> -> tensor<64x64xf32, #linear>
        %result_4, %token_5 = ttng.tmem_load %result[%3] : !ttg.memdesc<64x64xf32, #tmem, #ttng.tensor_memory, mutable> -> tensor<64x64xf32, #linear>
        tt.descriptor_store %arg5[%arg1, %arg8], %arg0 : !tt.tensordesc<64x64xf32, #shared>, tensor<64x64xf32, #blocked>
        scf.yield %token_3, %token_5 : !ttg.async.token, !ttg.async.token
      } else {
        scf.yield %4, %3 : !ttg.async.token, !ttg.async.token
      } {loop.cluster = 4 : i32, loop.stage = 2 : i32}
      scf.yield %5#1, %5#0 : !ttg.async.token, !ttg.async.token
    } {tt.scheduled_max_stage = 2 : i32, tt.warp_specialize}
    tt.return
  }
}
