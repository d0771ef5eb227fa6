#blocked = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [2, 16], warpsPerCTA = [4, 1], order = [1, 0]}>
#blocked1 = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [16, 2], warpsPerCTA = [4, 1], order = [1, 0]}>
#linear = #ttg.linear<{register = [[0, 1], [0, 2], [0, 4], [0, 8], [0, 16]], lane = [[1, 0], [2, 0], [4, 0], [8, 0], [0, 32]], warp = [[16, 0], [32, 0]], block = []}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 32}>
#shared1 = #ttg.nvmma_shared<{swizzlingByteWidth = 32, transposed = false, elementBitWidth = 32}>
#shared2 = #ttg.nvmma_shared<{swizzlingByteWidth = 32, transposed = true, elementBitWidth = 32}>
#smem = #ttg.shared_memory
#tmem = #ttng.tensor_memory_encoding<blockM = 64, blockN = 64, colStride = 1>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:100", "ttg.threads-per-warp" = 32 : i32, "ttng.two-ctas" = false} {
  tt.func public @kernel(%arg0: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %arg1: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %arg2: !tt.ptr<f32> {tt.divisibility = 16 : i32}) attributes {noinline = false} {
    %false = arith.constant false
    %c2_i32 = arith.constant 2 : i32
    %c-1_i32 = arith.constant -1 : i32
    %c6_i32 = arith.constant 6 : i32
    %cst = arith.constant dense<64> : tensor<8x1xi32, #blocked>
    %cst_0 = arith.constant dense<8> : tensor<64x1xi32, #blocked1>
    %c0_i32 = arith.constant 0 : i32
    %c1_i64 = arith.constant 1 : i64
    %c32_i64 = arith.constant 32 : i64
    %c32_i32 = arith.constant 32 : i32
    %c48_i32 = arith.constant 48 : i32
    %c64_i32 = arith.constant 64 : i32
    %c1_i32 = arith.constant 1 : i32
    %true = arith.constant true
    %cst_1 = arith.constant dense<0.000000e+00> : tensor<64x64xf32, #linear>
    %0 = tt.make_tensor_descriptor %arg2, [%c48_i32, %c32_i32], [%c32_i64, %c1_i64] : <f32>, <64x64xf32, #shared>
    %1 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32, #ttg.slice<{dim = 1, parent = #blocked1}>>
    %2 = tt.expand_dims %1 {axis = 1 : i32} : tensor<64xi32, #ttg.slice<{dim = 1, parent = #blocked1}>> -> tensor<64x1xi32, #blocked1>
    %3 = arith.muli %2, %cst_0 : tensor<64x1xi32, #blocked1>
    %4 = tt.make_range {end = 8 : i32, start = 0 : i32} : tensor<8xi32, #ttg.slice<{dim = 0, parent = #blocked1}>>
    %5 = tt.expand_dims %4 {axis = 0 : i32} : tensor<8xi32, #ttg.slice<{dim = 0, parent = #blocked1}>> -> tensor<1x8xi32, #blocked1>
    %6 = tt.broadcast %3 : tensor<64x1xi32, #blocked1> -> tensor<64x8xi32, #blocked1>
    %7 = tt.broadcast %5 : tensor<1x8xi32, #blocked1> -> tensor<64x8xi32, #blocked1>
    %8 = arith.addi %6, %7 : tensor<64x8xi32, #blocked1>
    %9 = tt.splat %arg1 : !tt.ptr<f32> -> tensor<64x8x!tt.ptr<f32>, #blocked1>
    %10 = tt.addptr %9, %8 : tensor<64x8x!tt.ptr<f32>, #blocked1>, tensor<64x8xi32, #blocked1>
    %11 = tt.make_range {end = 8 : i32, start = 0 : i32} : tensor<8xi32, #ttg.slice<{dim = 1, parent = #blocked}>>
    %12 = tt.expand_dims %11 {axis = 1 : i32} : tensor<8xi32, #ttg.slice<{dim = 1, parent = #blocked}>> -> tensor<8x1xi32, #blocked>
    %13 = arith.muli %12, %cst : tensor<8x1xi32, #blocked>
    %14 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32, #ttg.slice<{dim = 0, parent = #blocked}>>
    %15 = tt.expand_dims %14 {axis = 0 : i32} : tensor<64xi32, #ttg.slice<{dim = 0, parent = #blocked}>> -> tensor<1x64xi32, #blocked>
    %16 = tt.broadcast %13 : tensor<8x1xi32, #blocked> -> tensor<8x64xi32, #blocked>
    %17 = tt.broadcast %15 : tensor<1x64xi32, #blocked> -> tensor<8x64xi32, #blocked>
    %18 = arith.addi %16, %17 : tensor<8x64xi32, #blocked>
    %19 = tt.splat %arg0 : !tt.ptr<f32> -> tensor<8x64x!tt.ptr<f32>, #blocked>
    %20 = tt.addptr %19, %18 : tensor<8x64x!tt.ptr<f32>, #blocked>, tensor<8x64xi32, #blocked>
    %result = ttng.tmem_alloc : () -> !ttg.memdesc<2x64x64xf32, #tmem, #ttng.tensor_memory, mutable>
    %21 = nvws.aref.create %result : <[!ttg.memdesc<2x64x64xf32, #tmem, #ttng.tensor_memory, mutable>]>
    %22 = ub.poison : !ttg.async.token
    %buffers, %token = nvws.aref.put.enter %21 : <[!ttg.memdesc<2x64x64xf32, #tmem, #ttng.tensor_memory, mutable>]> -> !ttg.memdesc<64x64xf32, #tmem, #ttng.tensor_memory, mutable, 2x64x64>, !ttg.async.token
    %result_2, %token_3 = ttng.tmem_alloc : () -> (!ttg.memdesc<64x64xf32, #tmem, #ttng.tensor_memory, mutable>, !ttg.async.token)
    %result_4 = ttng.tmem_alloc : () -> !ttg.memdesc<2x64x64xf32, #tmem, #ttng.tensor_memory, mutable>
    %23 = nvws.aref.create %result_4 : <[!ttg.memdesc<2x64x64xf32, #tmem, #ttng.tensor_memory, mutable>]>
    %24 = ub.poison : !ttg.async.token
    %buffers_5, %token_6 = nvws.aref.put.enter %23 : <[!ttg.memdesc<2x64x64xf32, #tmem, #ttng.tensor_memory, mutable>]> -> !ttg.memdesc<64x64xf32, #tmem, #ttng.tensor_memory, mutable, 2x64x64>, !ttg.async.token
    %result_7, %token_8 = ttng.tmem_alloc : () -> (!ttg.memdesc<64x64xf32, #tmem, #ttng.tensor_memory, mutable>, !ttg.async.token)
    %25 = nvws.aref.buffer %21, %token : <[!ttg.memdesc<2x64x64xf32, #tmem, #ttng.tensor_memory, mutable>]>, !ttg.async.token -> !ttg.memdesc<64x64xf32, #tmem, #ttng.tensor_memory, mutable, 2x64x64>
    %26 = ttng.tmem_store %cst_1, %25[], %true : tensor<64x64xf32, #linear> -> !ttg.memdesc<64x64xf32, #tmem, #ttng.tensor_memory, mutable, 2x64x64>
    %27:6 = scf.for %arg3 = %c0_i32 to %c6_i32 step %c1_i32 iter_args(%arg4 = %c0_i32, %arg5 = %c-1_i32, %arg6 = %c0_i32, %arg7 = %false, %arg8 = %token, %arg9 = %token_6) -> (i32, i32, i32, i1, !ttg.async.token, !ttg.async.token)  : i32 {
      %28 = arith.cmpi eq, %arg4, %c0_i32 {loop.cluster = 0 : i32, loop.stage = 2 : i32, ttg.partition = array<i32: 0>} : i32
      %29 = arith.select %28, %c0_i32, %arg6 {loop.cluster = 1 : i32, loop.stage = 2 : i32, ttg.partition = array<i32: 0>} : i32
      %30 = scf.if %28 -> (i32) {
        %48 = arith.addi %arg5, %c1_i32 {ttg.partition = array<i32: 0>} : i32
        scf.yield {ttg.partition = array<i32: 0>} %48 : i32
      } else {
        scf.yield {ttg.partition = array<i32: 0>} %arg5 : i32
      } {loop.cluster = 0 : i32, loop.stage = 2 : i32, ttg.partition = array<i32: 0>, ttg.partition.outputs = [array<i32: 0>]}
      %31 = tt.load %10 {loop.cluster = 3 : i32, loop.stage = 0 : i32, ttg.partition = array<i32: 1>} : tensor<64x8x!tt.ptr<f32>, #blocked1>
      %32 = ttg.local_alloc %31 {loop.cluster = 1 : i32, loop.stage = 2 : i32, ttg.partition = array<i32: 1>} : (tensor<64x8xf32, #blocked1>) -> !ttg.memdesc<64x8xf32, #shared1, #smem>
      %33 = tt.load %20 {loop.cluster = 3 : i32, loop.stage = 0 : i32, ttg.partition = array<i32: 1>} : tensor<8x64x!tt.ptr<f32>, #blocked>
      %34 = ttg.local_alloc %33 {loop.cluster = 1 : i32, loop.stage = 2 : i32, ttg.partition = array<i32: 1>} : (tensor<8x64xf32, #blocked>) -> !ttg.memdesc<8x64xf32, #shared2, #smem>
      %35 = nvws.aref.buffer %21, %arg8 {loop.cluster = 1 : i32, loop.stage = 2 : i32, ttg.partition = array<i32: 1>} : <[!ttg.memdesc<2x64x64xf32, #tmem, #ttng.tensor_memory, mutable>]>, !ttg.async.token -> !ttg.memdesc<64x64xf32, #tmem, #ttng.tensor_memory, mutable, 2x64x64>
      %36 = ttng.tc_gen5_mma %32, %34, %35[], %arg7, %true {loop.cluster = 1 : i32, loop.stage = 2 : i32, tt.self_latency = 1 : i32, ttg.partition = array<i32: 1>} : !ttg.memdesc<64x8xf32, #shared1, #smem>, !ttg.memdesc<8x64xf32, #shared2, #smem>, !ttg.memdesc<64x64xf32, #tmem, #ttng.tensor_memory, mutable, 2x64x64>
      %37 = nvws.aref.buffer %23, %arg9 {loop.cluster = 1 : i32, loop.stage = 2 : i32, ttg.partition = array<i32: 1>} : <[!ttg.memdesc<2x64x64xf32, #tmem, #ttng.tensor_memory, mutable>]>, !ttg.async.token -> !ttg.memdesc<64x64xf32, #tmem, #ttng.tensor_memory, mutable, 2x64x64>
      %38 = ttng.tc_gen5_mma %32, %34, %37[], %false, %true {loop.cluster = 1 : i32, loop.stage = 2 : i32, tt.self_latency = 1 : i32, ttg.partition = array<i32: 1>} : !ttg.memdesc<64x8xf32, #shared1, #smem>, !ttg.memdesc<8x64xf32, #shared2, #smem>, !ttg.memdesc<64x64xf32, #tmem, #ttng.tensor_memory, mutable, 2x64x64>
      %39 = arith.addi %29, %c1_i32 {loop.cluster = 1 : i32, loop.stage = 2 : i32, ttg.partition = array<i32: 0>} : i32
      %40 = arith.cmpi eq, %arg4, %c2_i32 {loop.cluster = 4 : i32, loop.stage = 2 : i32, ttg.partition = array<i32: 0, 1>} : i32
      %41 = arith.select %40, %false, %true {loop.cluster = 4 : i32, loop.stage = 2 : i32, ttg.partition = array<i32: 1>} : i1
      scf.if %40 {
        nvws.aref.put.exit %23, %arg9 [#nvws.async_op<tc5mma>] {loop.cluster = 1 : i32, loop.stage = 2 : i32, ttg.partition = array<i32: 1>} : <[!ttg.memdesc<2x64x64xf32, #tmem, #ttng.tensor_memory, mutable>]>, !ttg.async.token
      } {loop.cluster = 1 : i32, loop.stage = 2 : i32, ttg.partition = array<i32: 1>}
      %42 = ub.poison : !ttg.async.token
      %43:2 = scf.if %40 -> (!ttg.async.token, !ttg.async.token) {
        nvws.aref.put.exit %21, %arg8 [#nvws.async_op<tc5mma>] {loop.cluster = 1 : i32, loop.stage = 2 : i32, ttg.partition = array<i32: 1>} : <[!ttg.memdesc<2x64x64xf32, #tmem, #ttng.tensor_memory, mutable>]>, !ttg.async.token
        %48 = arith.muli %30, %c64_i32 {ttg.partition = array<i32: 0>} : i32
        %buffers_13, %token_14 = nvws.aref.get.enter %23 {ttg.partition = array<i32: 0>} : <[!ttg.memdesc<2x64x64xf32, #tmem, #ttng.tensor_memory, mutable>]> -> !ttg.memdesc<64x64xf32, #tmem, #ttng.tensor_memory, mutable, 2x64x64>, !ttg.async.token
        %49 = nvws.aref.buffer %23, %token_14 {ttg.partition = array<i32: 0>} : <[!ttg.memdesc<2x64x64xf32, #tmem, #ttng.tensor_memory, mutable>]>, !ttg.async.token -> !ttg.memdesc<64x64xf32, #tmem, #ttng.tensor_memory, mutable, 2x64x64>
        %result_15, %token_16 = ttng.tmem_load %49[] {ttg.partition = array<i32: 0>} : !ttg.memdesc<64x64xf32, #tmem, #ttng.tensor_memory, mutable, 2x64x64> -> tensor<64x64xf32, #linear>
        nvws.aref.get.exit %23, %token_14 [#nvws.async_op<none>] {ttg.partition = array<i32: 0>} : <[!ttg.memdesc<2x64x64xf32, #tmem, #ttng.tensor_memory, mutable>]>, !ttg.async.token
        %buffers_17, %token_18 = nvws.aref.get.enter %21 {ttg.partition = array<i32: 0>} : <[!ttg.memdesc<2x64x64xf32, #tmem, #ttng.tensor_memory, mutable>]> -> !ttg.memdesc<64x64xf32, #tmem, #ttng.tensor_memory, mutable, 2x64x64>, !ttg.async.token
        %50 = nvws.aref.buffer %21, %token_18 {ttg.partition = array<i32: 0>} : <[!ttg.memdesc<2x64x64xf32, #tmem, #ttng.tensor_memory, mutable>]>, !ttg.async.token -> !ttg.memdesc<64x64xf32, #tmem, #ttng.tensor_memory, mutable, 2x64x64>
        %result_19, %token_20 = ttng.tmem_load %50[] {ttg.partition = array<i32: 0>} : !ttg.memdesc<64x64xf32, #tmem, #ttng.tensor_memory, mutable, 2x64x64> -> tensor<64x64xf32, #linear>
        nvws.aref.get.exit %21, %token_18 [#nvws.async_op<none>] {ttg.partition = array<i32: 0>} : <[!ttg.memdesc<2x64x64xf32, #tmem, #ttng.tensor_memory, mutable>]>, !ttg.async.token
        %51 = arith.mulf %result_19, %result_15 {ttg.partition = array<i32: 0>} : tensor<64x64xf32, #linear>
        %52 = ttg.convert_layout %51 {ttg.partition = array<i32: 0>} : tensor<64x64xf32, #linear> -> tensor<64x64xf32, #blocked>
        tt.descriptor_store %0[%48, %c0_i32], %52 {ttg.partition = array<i32: 0>} : !tt.tensordesc<64x64xf32, #shared>, tensor<64x64xf32, #blocked>
        %buffers_21, %token_22 = nvws.aref.put.enter %21 {loop.cluster = 1 : i32, loop.stage = 2 : i32, ttg.partition = array<i32: 1>} : <[!ttg.memdesc<2x64x64xf32, #tmem, #ttng.tensor_memory, mutable>]> -> !ttg.memdesc<64x64xf32, #tmem, #ttng.tensor_memory, mutable, 2x64x64>, !ttg.async.token
        scf.yield {ttg.partition = array<i32: 0>} %42, %token_22 : !ttg.async.token, !ttg.async.token
      } else {
        scf.yield {ttg.partition = array<i32: 0>} %42, %arg8 : !ttg.async.token, !ttg.async.token
      } {loop.cluster = 4 : i32, loop.stage = 2 : i32, ttg.partition = array<i32: 0>, ttg.partition.outputs = [array<i32: 0>, array<i32: 1>]}
      %44 = scf.if %40 -> (!ttg.async.token) {
        %buffers_13, %token_14 = nvws.aref.put.enter %23 {loop.cluster = 1 : i32, loop.stage = 2 : i32, ttg.partition = array<i32: 1>} : <[!ttg.memdesc<2x64x64xf32, #tmem, #ttng.tensor_memory, mutable>]> -> !ttg.memdesc<64x64xf32, #tmem, #ttng.tensor_memory, mutable, 2x64x64>, !ttg.async.token
        scf.yield {ttg.partition = array<i32: 1>} %token_14 : !ttg.async.token
      } else {
        scf.yield {ttg.partition = array<i32: 1>} %arg9 : !ttg.async.token
      } {loop.cluster = 1 : i32, loop.stage = 2 : i32, ttg.partition = array<i32: 1>, ttg.partition.outputs = [array<i32: 1>]}
      %45 = arith.addi %arg4, %c1_i32 {loop.cluster = 1 : i32, loop.stage = 2 : i32, ttg.partition = array<i32: 0, 1>} : i32
      %46 = arith.cmpi eq, %arg4, %c2_i32 {loop.cluster = 1 : i32, loop.stage = 2 : i32, ttg.partition = array<i32: 0, 1>} : i32
      %47 = arith.select %46, %c0_i32, %45 {loop.cluster = 1 : i32, loop.stage = 2 : i32, ttg.partition = array<i32: 0, 1>} : i32
      scf.yield {ttg.partition = array<i32: 0, 1>} %47, %30, %39, %41, %43#1, %44 : i32, i32, i32, i1, !ttg.async.token, !ttg.async.token
    } {tt.scheduled_max_stage = 2 : i32, tt.warp_specialize, ttg.partition = array<i32: 0, 1>, ttg.partition.outputs = [array<i32: 0, 1>, array<i32: 0>, array<i32: 0>, array<i32: 1>, array<i32: 1>, array<i32: 1>], ttg.partition.stages = [0 : i32, 1 : i32], ttg.warp_specialize.tag = 0 : i32}
    nvws.aref.put.exit %23, %27#5 [#nvws.async_op<tc5mma>] {ttg.partition = array<i32: 1>, ttg.warp_specialize.tag = 0 : i32} : <[!ttg.memdesc<2x64x64xf32, #tmem, #ttng.tensor_memory, mutable>]>, !ttg.async.token
    %buffers_9, %token_10 = nvws.aref.get.enter %23 {ttg.partition = array<i32: 0>, ttg.warp_specialize.tag = 0 : i32} : <[!ttg.memdesc<2x64x64xf32, #tmem, #ttng.tensor_memory, mutable>]> -> !ttg.memdesc<64x64xf32, #tmem, #ttng.tensor_memory, mutable, 2x64x64>, !ttg.async.token
    nvws.aref.get.exit %23, %token_10 [#nvws.async_op<none>] {ttg.partition = array<i32: 0>, ttg.warp_specialize.tag = 0 : i32} : <[!ttg.memdesc<2x64x64xf32, #tmem, #ttng.tensor_memory, mutable>]>, !ttg.async.token
    nvws.aref.put.exit %21, %27#4 [#nvws.async_op<tc5mma>] {ttg.partition = array<i32: 1>, ttg.warp_specialize.tag = 0 : i32} : <[!ttg.memdesc<2x64x64xf32, #tmem, #ttng.tensor_memory, mutable>]>, !ttg.async.token
    %buffers_11, %token_12 = nvws.aref.get.enter %21 {ttg.partition = array<i32: 0>, ttg.warp_specialize.tag = 0 : i32} : <[!ttg.memdesc<2x64x64xf32, #tmem, #ttng.tensor_memory, mutable>]> -> !ttg.memdesc<64x64xf32, #tmem, #ttng.tensor_memory, mutable, 2x64x64>, !ttg.async.token
    nvws.aref.get.exit %21, %token_12 [#nvws.async_op<none>] {ttg.partition = array<i32: 0>, ttg.warp_specialize.tag = 0 : i32} : <[!ttg.memdesc<2x64x64xf32, #tmem, #ttng.tensor_memory, mutable>]>, !ttg.async.token
    tt.return
  }
}

{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(unknown<(anonymous namespace)::VerifyWarpSpecializationPartitions>)",
      disable_threading: true,
      verify_each: true
    }
  }
#-}
