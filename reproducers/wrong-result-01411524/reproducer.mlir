#blocked = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0], CGALayout = [[0, 1]]}>
#blocked1 = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [2, 16], warpsPerCTA = [4, 1], order = [1, 0], CGALayout = [[1, 0]]}>
#blocked2 = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [2, 16], warpsPerCTA = [4, 1], order = [1, 0], CGALayout = [[0, 1]]}>
module attributes {"ttg.num-ctas" = 2 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
  tt.func public @kernel(%arg0: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %arg1: !tt.ptr<i32> {tt.divisibility = 16 : i32}, %arg2: !tt.ptr<f32> {tt.divisibility = 16 : i32}) attributes {noinline = false} {
    %cst = arith.constant dense<0.000000e+00> : tensor<16x16xf32, #blocked>
    %c1_i32 = arith.constant 1 : i32
    %cst_0 = arith.constant dense<16> : tensor<16x1xi32, #blocked1>
    %cst_1 = arith.constant dense<16> : tensor<16x1xi32, #blocked2>
    %0 = tt.make_range {end = 16 : i32, start = 0 : i32} : tensor<16xi32, #ttg.slice<{dim = 1, parent = #blocked2}>>
    %1 = tt.make_range {end = 16 : i32, start = 0 : i32} : tensor<16xi32, #ttg.slice<{dim = 1, parent = #blocked1}>>
    %2 = tt.expand_dims %0 {axis = 1 : i32} : tensor<16xi32, #ttg.slice<{dim = 1, parent = #blocked2}>> -> tensor<16x1xi32, #blocked2>
    %3 = tt.expand_dims %1 {axis = 1 : i32} : tensor<16xi32, #ttg.slice<{dim = 1, parent = #blocked1}>> -> tensor<16x1xi32, #blocked1>
    %4 = arith.muli %2, %cst_1 : tensor<16x1xi32, #blocked2>
    %5 = arith.muli %3, %cst_0 : tensor<16x1xi32, #blocked1>
    %6 = tt.make_range {end = 16 : i32, start = 0 : i32} : tensor<16xi32, #ttg.slice<{dim = 0, parent = #blocked2}>>
    %7 = tt.make_range {end = 16 : i32, start = 0 : i32} : tensor<16xi32, #ttg.slice<{dim = 0, parent = #blocked1}>>
    %8 = tt.expand_dims %6 {axis = 0 : i32} : tensor<16xi32, #ttg.slice<{dim = 0, parent = #blocked2}>> -> tensor<1x16xi32, #blocked2>
    %9 = tt.expand_dims %7 {axis = 0 : i32} : tensor<16xi32, #ttg.slice<{dim = 0, parent = #blocked1}>> -> tensor<1x16xi32, #blocked1>
    %10 = tt.broadcast %4 : tensor<16x1xi32, #blocked2> -> tensor<16x16xi32, #blocked2>
    %11 = tt.broadcast %5 : tensor<16x1xi32, #blocked1> -> tensor<16x16xi32, #blocked1>
    %12 = tt.broadcast %8 : tensor<1x16xi32, #blocked2> -> tensor<16x16xi32, #blocked2>
    %13 = tt.broadcast %9 : tensor<1x16xi32, #blocked1> -> tensor<16x16xi32, #blocked1>
    %14 = arith.addi %10, %12 : tensor<16x16xi32, #blocked2>
    %15 = arith.addi %11, %13 : tensor<16x16xi32, #blocked1>
    %16 = tt.splat %arg1 : !tt.ptr<i32> -> tensor<16x16x!tt.ptr<i32>, #blocked1>
    %17 = tt.addptr %16, %15 : tensor<16x16x!tt.ptr<i32>, #blocked1>, tensor<16x16xi32, #blocked1>
    %18 = tt.load %17 : tensor<16x16x!tt.ptr<i32>, #blocked1>
    %19 = tt.addptr %arg0, %c1_i32 : !tt.ptr<f32>, i32
    %20 = tt.splat %19 : !tt.ptr<f32> -> tensor<16x16x!tt.ptr<f32>, #blocked1>
    %21 = tt.addptr %20, %18 : tensor<16x16x!tt.ptr<f32>, #blocked1>, tensor<16x16xi32, #blocked1>
    %22 = tt.load %21 : tensor<16x16x!tt.ptr<f32>, #blocked1>
    %23 = tt.splat %arg2 : !tt.ptr<f32> -> tensor<16x16x!tt.ptr<f32>, #blocked2>
    %24 = tt.addptr %23, %14 : tensor<16x16x!tt.ptr<f32>, #blocked2>, tensor<16x16xi32, #blocked2>
    %25 = tt.elementwise_inline_asm "cvt.rna.tf32.f32 $0, $1;" {constraints = "=r,r", packed_element = 1 : i32, pure = true} %22 : tensor<16x16xf32, #blocked1> -> tensor<16x16xf32, #blocked1>
    %26 = arith.subf %22, %25 : tensor<16x16xf32, #blocked1>
    %27 = tt.elementwise_inline_asm "cvt.rna.tf32.f32 $0, $1;" {constraints = "=r,r", packed_element = 1 : i32, pure = true} %22 : tensor<16x16xf32, #blocked1> -> tensor<16x16xf32, #blocked1>
    %28 = arith.subf %22, %27 : tensor<16x16xf32, #blocked1>
    %29 = ttg.convert_layout %26 : tensor<16x16xf32, #blocked1> -> tensor<16x16xf32, #ttg.dot_op<{opIdx = 0, parent = #blocked}>>
    %30 = ttg.convert_layout %27 : tensor<16x16xf32, #blocked1> -> tensor<16x16xf32, #ttg.dot_op<{opIdx = 1, parent = #blocked}>>
    %31 = tt.dot %29, %30, %cst, inputPrecision = tf32 : tensor<16x16xf32, #ttg.dot_op<{opIdx = 0, parent = #blocked}>> * tensor<16x16xf32, #ttg.dot_op<{opIdx = 1, parent = #blocked}>> -> tensor<16x16xf32, #blocked>
    %32 = ttg.convert_layout %25 : tensor<16x16xf32, #blocked1> -> tensor<16x16xf32, #ttg.dot_op<{opIdx = 0, parent = #blocked}>>
    %33 = ttg.convert_layout %28 : tensor<16x16xf32, #blocked1> -> tensor<16x16xf32, #ttg.dot_op<{opIdx = 1, parent = #blocked}>>
    %34 = tt.dot %32, %33, %31, inputPrecision = tf32 : tensor<16x16xf32, #ttg.dot_op<{opIdx = 0, parent = #blocked}>> * tensor<16x16xf32, #ttg.dot_op<{opIdx = 1, parent = #blocked}>> -> tensor<16x16xf32, #blocked>
    %35 = arith.cmpf uno, %34, %34 : tensor<16x16xf32, #blocked>
    %36 = arith.select %35, %cst, %34 : tensor<16x16xi1, #blocked>, tensor<16x16xf32, #blocked>
    %37 = ttg.convert_layout %25 : tensor<16x16xf32, #blocked1> -> tensor<16x16xf32, #ttg.dot_op<{opIdx = 0, parent = #blocked}>>
    %38 = ttg.convert_layout %27 : tensor<16x16xf32, #blocked1> -> tensor<16x16xf32, #ttg.dot_op<{opIdx = 1, parent = #blocked}>>
    %39 = tt.dot %37, %38, %36, inputPrecision = tf32 : tensor<16x16xf32, #ttg.dot_op<{opIdx = 0, parent = #blocked}>> * tensor<16x16xf32, #ttg.dot_op<{opIdx = 1, parent = #blocked}>> -> tensor<16x16xf32, #blocked>
    %40 = arith.addf %39, %cst : tensor<16x16xf32, #blocked>
    %41 = ttg.convert_layout %40 : tensor<16x16xf32, #blocked> -> tensor<16x16xf32, #blocked2>
    tt.store %24, %41 : tensor<16x16x!tt.ptr<f32>, #blocked2>
    tt.return
  }
}

{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(tritongpu-accelerate-matmul)",
      disable_threading: true,
      verify_each: true
    }
  }
#-}
