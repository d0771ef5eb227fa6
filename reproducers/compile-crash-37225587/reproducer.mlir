#blocked = #triton_gpu.blocked<{sizePerThread = [1, 4], threadsPerWarp = [8, 4], warpsPerCTA = [4, 1], order = [1, 0], CTAsPerCGA = [2, 1], CTASplitNum = [2, 1], CTAOrder = [1, 0]}>
#blocked1 = #triton_gpu.blocked<{sizePerThread = [1, 4], threadsPerWarp = [2, 16], warpsPerCTA = [4, 1], order = [1, 0], CTAsPerCGA = [2, 1], CTASplitNum = [2, 1], CTAOrder = [1, 0]}>
#blocked2 = #triton_gpu.blocked<{sizePerThread = [4, 1], threadsPerWarp = [16, 2], warpsPerCTA = [1, 4], order = [0, 1], CTAsPerCGA = [1, 2], CTASplitNum = [1, 2], CTAOrder = [0, 1]}>
#blocked3 = #triton_gpu.blocked<{sizePerThread = [1, 1], threadsPerWarp = [32, 1], warpsPerCTA = [1, 4], order = [0, 1], CTAsPerCGA = [2, 1], CTASplitNum = [2, 1], CTAOrder = [1, 0]}>
module attributes {"triton_gpu.num-ctas" = 2 : i32, "triton_gpu.num-warps" = 4 : i32, triton_gpu.shared = 4160 : i32, triton_gpu.target = "cuda:90", "triton_gpu.threads-per-warp" = 32 : i32} {
  tt.func public @kernel(%arg0: !tt.ptr<i32> {tt.divisibility = 16 : i32}, %arg1: !tt.ptr<i32> {tt.divisibility = 16 : i32}, %arg2: !tt.ptr<i32> {tt.divisibility = 16 : i32}) attributes {noinline = false} {
    %cst = arith.constant dense<16> : tensor<64x1xi32, #blocked>
    %cst_0 = arith.constant dense<32> : tensor<16x1xi32, #blocked1>
    %0 = tt.make_range {end = 16 : i32, start = 0 : i32} : tensor<16xi32, #triton_gpu.slice<{dim = 1, parent = #blocked1}>>
    %1 = tt.make_range {end = 16 : i32, start = 0 : i32} : tensor<16xi32, #triton_gpu.slice<{dim = 0, parent = #blocked}>>
    %2 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32, #triton_gpu.slice<{dim = 0, parent = #blocked1}>>
    %3 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32, #triton_gpu.slice<{dim = 1, parent = #blocked}>>
    %4 = tt.expand_dims %0 {axis = 1 : i32} : tensor<16xi32, #triton_gpu.slice<{dim = 1, parent = #blocked1}>> -> tensor<16x1xi32, #blocked1>
    %5 = arith.muli %4, %cst_0 : tensor<16x1xi32, #blocked1>
    %6 = tt.expand_dims %2 {axis = 0 : i32} : tensor<64xi32, #triton_gpu.slice<{dim = 0, parent = #blocked1}>> -> tensor<1x64xi32, #blocked1>
    %7 = tt.broadcast %5 : tensor<16x1xi32, #blocked1> -> tensor<16x64xi32, #blocked1>
    %8 = tt.broadcast %6 : tensor<1x64xi32, #blocked1> -> tensor<16x64xi32, #blocked1>
    %9 = arith.addi %7, %8 : tensor<16x64xi32, #blocked1>
    %10 = tt.splat %arg1 : !tt.ptr<i32> -> tensor<16x64x!tt.ptr<i32>, #blocked1>
    %11 = tt.addptr %10, %9 : tensor<16x64x!tt.ptr<i32>, #blocked1>, tensor<16x64xi32, #blocked1>
    %12 = tt.load %11 : tensor<16x64x!tt.ptr<i32>, #blocked1>
    %13 = tt.expand_dims %3 {axis = 1 : i32} : tensor<64xi32, #triton_gpu.slice<{dim = 1, parent = #blocked}>> -> tensor<64x1xi32, #blocked>
    %14 = arith.muli %13, %cst : tensor<64x1xi32, #blocked>
    %15 = tt.expand_dims %1 {axis = 0 : i32} : tensor<16xi32, #triton_gpu.slice<{dim = 0, parent = #blocked}>> -> tensor<1x16xi32, #blocked>
    %16 = tt.broadcast %14 : tensor<64x1xi32, #blocked> -> tensor<64x16xi32, #blocked>
    %17 = tt.broadcast %15 : tensor<1x16xi32, #blocked> -> tensor<64x16xi32, #blocked>
    %18 = arith.addi %16, %17 : tensor<64x16xi32, #blocked>
    %19 = tt.splat %arg2 : !tt.ptr<i32> -> tensor<64x16x!tt.ptr<i32>, #blocked>
    %20 = tt.addptr %19, %18 : tensor<64x16x!tt.ptr<i32>, #blocked>, tensor<64x16xi32, #blocked>
    %21 = tt.splat %arg0 : !tt.ptr<i32> -> tensor<16x64x!tt.ptr<i32>, #blocked1>
    %22 = tt.addptr %21, %12 : tensor<16x64x!tt.ptr<i32>, #blocked1>, tensor<16x64xi32, #blocked1>
    %23 = tt.trans %22 {order = array<i32: 1, 0>} : tensor<16x64x!tt.ptr<i32>, #blocked1> -> tensor<64x16x!tt.ptr<i32>, #blocked2>
    %24 = triton_gpu.convert_layout %23 {allocation.offset = 0 : i32} : tensor<64x16x!tt.ptr<i32>, #blocked2> -> tensor<64x16x!tt.ptr<i32>, #blocked3>
    %25 = tt.load %24 : tensor<64x16x!tt.ptr<i32>, #blocked3>
    %26 = triton_gpu.convert_layout %25 {allocation.offset = 0 : i32} : tensor<64x16xi32, #blocked3> -> tensor<64x16xi32, #blocked>
    tt.store %20, %26 : tensor<64x16x!tt.ptr<i32>, #blocked>
    tt.return
  }
}

{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(convert-triton-gpu-to-llvm{compute-capability=90})",
      disable_threading: true,
      verify_each: true
    }
  }
#-}
