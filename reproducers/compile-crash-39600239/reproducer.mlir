#blocked = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [2, 16], warpsPerCTA = [4, 1], order = [1, 0]}>
#blocked1 = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [16, 2], warpsPerCTA = [4, 1], order = [1, 0]}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 8]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 32}>
#shared1 = #ttg.nvmma_shared<{swizzlingByteWidth = 32, transposed = false, elementBitWidth = 32}>
#shared2 = #ttg.nvmma_shared<{swizzlingByteWidth = 32, transposed = true, elementBitWidth = 32}>
#smem = #ttg.shared_memory
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32, "ttng.two-ctas" = false} {
  tt.func public @kernel(%arg0: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %arg1: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %arg2: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %arg3: !tt.ptr<f32> {tt.divisibility = 16 : i32}) attributes {noinline = false} {
    %c48_i32 = arith.constant 48 : i32
    %c48_i64 = arith.constant 48 : i64
    %c1_i64 = arith.constant 1 : i64
    %c0_i32 = arith.constant 0 : i32
    %c32_i32 = arith.constant 32 : i32
    %c-16_i32 = arith.constant -16 : i32
    %c1_i32 = arith.constant 1 : i32
    %c2_i32 = arith.constant 2 : i32
    %cst = arith.constant dense<64> : tensor<128x1xi32, #blocked>
    %cst_0 = arith.constant dense<8> : tensor<128x1xi32, #blocked1>
    %cst_1 = arith.constant dense<32> : tensor<64x1xi32, #blocked1>
    %0 = tt.make_tensor_descriptor %arg0, [%c48_i32, %c48_i32], [%c48_i64, %c1_i64] : <f32>, <128x64xf32, #shared>
    %1 = tt.descriptor_load %0[%c0_i32, %c0_i32] : !tt.tensordesc<128x64xf32, #shared> -> tensor<128x64xf32, #blocked>
    %2 = ttg.convert_layout %1 : tensor<128x64xf32, #blocked> -> tensor<128x64xf32, #mma>
    %3 = tt.addptr %arg1, %c32_i32 : !tt.ptr<f32>, i32
    %4 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32, #ttg.slice<{dim = 1, parent = #blocked1}>>
    %5 = tt.expand_dims %4 {axis = 1 : i32} : tensor<64xi32, #ttg.slice<{dim = 1, parent = #blocked1}>> -> tensor<64x1xi32, #blocked1>
    %6 = arith.muli %5, %cst_1 : tensor<64x1xi32, #blocked1>
    %7 = tt.make_range {end = 8 : i32, start = 0 : i32} : tensor<8xi32, #ttg.slice<{dim = 0, parent = #blocked1}>>
    %8 = tt.expand_dims %7 {axis = 0 : i32} : tensor<8xi32, #ttg.slice<{dim = 0, parent = #blocked1}>> -> tensor<1x8xi32, #blocked1>
    %9 = tt.broadcast %6 : tensor<64x1xi32, #blocked1> -> tensor<64x8xi32, #blocked1>
    %10 = tt.broadcast %8 : tensor<1x8xi32, #blocked1> -> tensor<64x8xi32, #blocked1>
    %11 = arith.addi %9, %10 : tensor<64x8xi32, #blocked1>
    %12 = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32, #ttg.slice<{dim = 1, parent = #blocked1}>>
    %13 = tt.expand_dims %12 {axis = 1 : i32} : tensor<128xi32, #ttg.slice<{dim = 1, parent = #blocked1}>> -> tensor<128x1xi32, #blocked1>
    %14 = arith.muli %13, %cst_0 : tensor<128x1xi32, #blocked1>
    %15 = tt.broadcast %14 : tensor<128x1xi32, #blocked1> -> tensor<128x8xi32, #blocked1>
    %16 = tt.broadcast %8 : tensor<1x8xi32, #blocked1> -> tensor<128x8xi32, #blocked1>
    %17 = arith.addi %15, %16 : tensor<128x8xi32, #blocked1>
    %18 = tt.splat %arg2 : !tt.ptr<f32> -> tensor<128x8x!tt.ptr<f32>, #blocked1>
    %19 = tt.addptr %18, %17 : tensor<128x8x!tt.ptr<f32>, #blocked1>, tensor<128x8xi32, #blocked1>
    %20 = tt.load %19 : tensor<128x8x!tt.ptr<f32>, #blocked1>
    %21:2 = scf.for %arg4 = %c0_i32 to %c2_i32 step %c1_i32 iter_args(%arg5 = %2, %arg6 = %c0_i32) -> (tensor<128x64xf32, #mma>, i32)  : i32 {
      %33 = tt.addptr %3, %arg6 : !tt.ptr<f32>, i32
      %34 = tt.splat %33 : !tt.ptr<f32> -> tensor<64x8x!tt.ptr<f32>, #blocked1>
      %35 = tt.addptr %34, %11 : tensor<64x8x!tt.ptr<f32>, #blocked1>, tensor<64x8xi32, #blocked1>
      %36 = tt.load %35 : tensor<64x8x!tt.ptr<f32>, #blocked1>
      %37 = arith.addi %arg6, %c-16_i32 : i32
      %38 = ttg.local_alloc %20 : (tensor<128x8xf32, #blocked1>) -> !ttg.memdesc<128x8xf32, #shared1, #smem>
      %39 = ttg.local_alloc %36 : (tensor<64x8xf32, #blocked1>) -> !ttg.memdesc<64x8xf32, #shared1, #smem>
      %40 = ttg.memdesc_trans %39 {order = array<i32: 1, 0>} : !ttg.memdesc<64x8xf32, #shared1, #smem> -> !ttg.memdesc<8x64xf32, #shared2, #smem>
      %41 = ttng.warp_group_dot %38, %40, %arg5 {inputPrecision = 0 : i32} : !ttg.memdesc<128x8xf32, #shared1, #smem> * !ttg.memdesc<8x64xf32, #shared2, #smem> -> tensor<128x64xf32, #mma>
      scf.yield %41, %37 : tensor<128x64xf32, #mma>, i32
    } {tt.warp_specialize}
    %22 = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32, #ttg.slice<{dim = 1, parent = #blocked}>>
    %23 = tt.expand_dims %22 {axis = 1 : i32} : tensor<128xi32, #ttg.slice<{dim = 1, parent = #blocked}>> -> tensor<128x1xi32, #blocked>
    %24 = arith.muli %23, %cst : tensor<128x1xi32, #blocked>
    %25 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32, #ttg.slice<{dim = 0, parent = #blocked}>>
    %26 = tt.expand_dims %25 {axis = 0 : i32} : tensor<64xi32, #ttg.slice<{dim = 0, parent = #blocked}>> -> tensor<1x64xi32, #blocked>
    %27 = tt.broadcast %24 : tensor<128x1xi32, #blocked> -> tensor<128x64xi32, #blocked>
    %28 = tt.broadcast %26 : tensor<1x64xi32, #blocked> -> tensor<128x64xi32, #blocked>
    %29 = arith.addi %27, %28 : tensor<128x64xi32, #blocked>
    %30 = tt.splat %arg3 : !tt.ptr<f32> -> tensor<128x64x!tt.ptr<f32>, #blocked>
    %31 = tt.addptr %30, %29 : tensor<128x64x!tt.ptr<f32>, #blocked>, tensor<128x64xi32, #blocked>
    %32 = ttg.convert_layout %21#0 : tensor<128x64xf32, #mma> -> tensor<128x64xf32, #blocked>
    tt.store %31, %32 : tensor<128x64x!tt.ptr<f32>, #blocked>
    tt.return
  }
}

{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(nvgpu-warp-specialization{dump-intermediate-steps=false num-stages=3})",
      disable_threading: true,
      verify_each: true
    }
  }
#-}
