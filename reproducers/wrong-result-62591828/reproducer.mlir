#blocked = #ttg.blocked<{sizePerThread = [1, 1, 1, 1], threadsPerWarp = [4, 1, 8, 1], warpsPerCTA = [4, 1, 1, 1], order = [3, 2, 1, 0]}>
#blocked1 = #ttg.blocked<{sizePerThread = [1, 1, 1, 1], threadsPerWarp = [8, 4, 1, 1], warpsPerCTA = [4, 1, 1, 1], order = [3, 2, 1, 0]}>
#blocked2 = #ttg.blocked<{sizePerThread = [1, 1, 1, 1], threadsPerWarp = [32, 1, 1, 1], warpsPerCTA = [4, 1, 1, 1], order = [3, 2, 1, 0]}>
#blocked3 = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#blocked4 = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [32, 1], warpsPerCTA = [4, 1], order = [0, 1]}>
#blocked5 = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [32, 1], warpsPerCTA = [4, 1], order = [1, 0]}>
#blocked6 = #ttg.blocked<{sizePerThread = [1, 1, 1], threadsPerWarp = [32, 1, 1], warpsPerCTA = [4, 1, 1], order = [0, 1, 2]}>
#blocked7 = #ttg.blocked<{sizePerThread = [1, 1, 1], threadsPerWarp = [32, 1, 1], warpsPerCTA = [4, 1, 1], order = [2, 1, 0]}>
#blocked8 = #ttg.blocked<{sizePerThread = [1, 1, 1, 1], threadsPerWarp = [32, 1, 1, 1], warpsPerCTA = [4, 1, 1, 1], order = [0, 1, 2, 3]}>
#blocked9 = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [1, 32], warpsPerCTA = [1, 4], order = [0, 1]}>
#blocked10 = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [8, 4], warpsPerCTA = [4, 1], order = [1, 0]}>
#blocked11 = #ttg.blocked<{sizePerThread = [1, 1, 1], threadsPerWarp = [8, 4, 1], warpsPerCTA = [4, 1, 1], order = [0, 1, 2]}>
#blocked12 = #ttg.blocked<{sizePerThread = [1, 1, 1], threadsPerWarp = [8, 4, 1], warpsPerCTA = [4, 1, 1], order = [2, 1, 0]}>
#blocked13 = #ttg.blocked<{sizePerThread = [1, 1, 1, 1], threadsPerWarp = [8, 4, 1, 1], warpsPerCTA = [4, 1, 1, 1], order = [0, 1, 2, 3]}>
#blocked14 = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#blocked15 = #ttg.blocked<{sizePerThread = [1, 1, 1], threadsPerWarp = [4, 1, 8], warpsPerCTA = [4, 1, 1], order = [0, 1, 2]}>
#blocked16 = #ttg.blocked<{sizePerThread = [1, 1, 1], threadsPerWarp = [4, 1, 8], warpsPerCTA = [4, 1, 1], order = [2, 1, 0]}>
#blocked17 = #ttg.blocked<{sizePerThread = [1, 1, 1, 1], threadsPerWarp = [4, 1, 8, 1], warpsPerCTA = [4, 1, 1, 1], order = [0, 1, 2, 3]}>
#blocked18 = #ttg.blocked<{sizePerThread = [1, 1, 1, 1], threadsPerWarp = [1, 4, 8, 1], warpsPerCTA = [4, 1, 1, 1], order = [3, 2, 1, 0]}>
#blocked19 = #ttg.blocked<{sizePerThread = [1, 1, 1, 1], threadsPerWarp = [4, 1, 1, 8], warpsPerCTA = [4, 1, 1, 1], order = [0, 1, 2, 3]}>
#blocked20 = #ttg.blocked<{sizePerThread = [1, 1, 1, 1], threadsPerWarp = [4, 1, 1, 8], warpsPerCTA = [4, 1, 1, 1], order = [3, 2, 1, 0]}>
#blocked21 = #ttg.blocked<{sizePerThread = [1, 1, 1, 1], threadsPerWarp = [1, 1, 4, 8], warpsPerCTA = [1, 2, 2, 1], order = [3, 2, 1, 0]}>
#blocked22 = #ttg.blocked<{sizePerThread = [1, 1, 1, 4], threadsPerWarp = [4, 4, 1, 2], warpsPerCTA = [1, 1, 4, 1], order = [3, 0, 1, 2]}>
#blocked23 = #ttg.blocked<{sizePerThread = [1, 1, 1], threadsPerWarp = [1, 2, 16], warpsPerCTA = [1, 4, 1], order = [2, 1, 0]}>
#blocked24 = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [2, 16], warpsPerCTA = [4, 1], order = [1, 0]}>
#blocked25 = #ttg.blocked<{sizePerThread = [1, 1, 1], threadsPerWarp = [2, 1, 16], warpsPerCTA = [4, 1, 1], order = [0, 1, 2]}>
#blocked26 = #ttg.blocked<{sizePerThread = [1, 1, 1], threadsPerWarp = [2, 1, 16], warpsPerCTA = [4, 1, 1], order = [2, 1, 0]}>
#blocked27 = #ttg.blocked<{sizePerThread = [1, 1, 1], threadsPerWarp = [4, 8, 1], warpsPerCTA = [4, 1, 1], order = [0, 1, 2]}>
#blocked28 = #ttg.blocked<{sizePerThread = [1, 1, 1], threadsPerWarp = [4, 8, 1], warpsPerCTA = [4, 1, 1], order = [2, 1, 0]}>
#blocked29 = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [8, 4], warpsPerCTA = [1, 4], order = [0, 1]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
  tt.func public @kernel(%arg0: !tt.ptr<i32> {tt.divisibility = 16 : i32}, %arg1: !tt.ptr<i32> {tt.divisibility = 16 : i32}) attributes {noinline = false} {
    %cst = arith.constant dense<8> : tensor<1x1x8x1xi32, #blocked>
    %cst_0 = arith.constant dense<64> : tensor<1x4x1x1xi32, #blocked1>
    %cst_1 = arith.constant dense<256> : tensor<4x1x1x1xi32, #blocked2>
    %0 = tt.make_range {end = 4 : i32, start = 0 : i32} : tensor<4xi32, #blocked3>
    %1 = tt.make_range {end = 8 : i32, start = 0 : i32} : tensor<8xi32, #blocked3>
    %2 = ttg.convert_layout %0 : tensor<4xi32, #blocked3> -> tensor<4xi32, #ttg.slice<{dim = 1, parent = #blocked4}>>
    %3 = tt.expand_dims %2 {axis = 1 : i32} : tensor<4xi32, #ttg.slice<{dim = 1, parent = #blocked4}>> -> tensor<4x1xi32, #blocked4>
    %4 = ttg.convert_layout %3 : tensor<4x1xi32, #blocked4> -> tensor<4x1xi32, #blocked5>
    %5 = ttg.convert_layout %4 : tensor<4x1xi32, #blocked5> -> tensor<4x1xi32, #ttg.slice<{dim = 2, parent = #blocked6}>>
    %6 = tt.expand_dims %5 {axis = 2 : i32} : tensor<4x1xi32, #ttg.slice<{dim = 2, parent = #blocked6}>> -> tensor<4x1x1xi32, #blocked6>
    %7 = ttg.convert_layout %6 : tensor<4x1x1xi32, #blocked6> -> tensor<4x1x1xi32, #blocked7>
    %8 = ttg.convert_layout %7 : tensor<4x1x1xi32, #blocked7> -> tensor<4x1x1xi32, #ttg.slice<{dim = 3, parent = #blocked8}>>
    %9 = tt.expand_dims %8 {axis = 3 : i32} : tensor<4x1x1xi32, #ttg.slice<{dim = 3, parent = #blocked8}>> -> tensor<4x1x1x1xi32, #blocked8>
    %10 = ttg.convert_layout %9 : tensor<4x1x1x1xi32, #blocked8> -> tensor<4x1x1x1xi32, #blocked2>
    %11 = arith.muli %10, %cst_1 : tensor<4x1x1x1xi32, #blocked2>
    %12 = ttg.convert_layout %0 : tensor<4xi32, #blocked3> -> tensor<4xi32, #ttg.slice<{dim = 0, parent = #blocked9}>>
    %13 = tt.expand_dims %12 {axis = 0 : i32} : tensor<4xi32, #ttg.slice<{dim = 0, parent = #blocked9}>> -> tensor<1x4xi32, #blocked9>
    %14 = ttg.convert_layout %13 : tensor<1x4xi32, #blocked9> -> tensor<1x4xi32, #blocked10>
    %15 = ttg.convert_layout %14 : tensor<1x4xi32, #blocked10> -> tensor<1x4xi32, #ttg.slice<{dim = 2, parent = #blocked11}>>
    %16 = tt.expand_dims %15 {axis = 2 : i32} : tensor<1x4xi32, #ttg.slice<{dim = 2, parent = #blocked11}>> -> tensor<1x4x1xi32, #blocked11>
    %17 = ttg.convert_layout %16 : tensor<1x4x1xi32, #blocked11> -> tensor<1x4x1xi32, #blocked12>
    %18 = ttg.convert_layout %17 : tensor<1x4x1xi32, #blocked12> -> tensor<1x4x1xi32, #ttg.slice<{dim = 3, parent = #blocked13}>>
    %19 = tt.expand_dims %18 {axis = 3 : i32} : tensor<1x4x1xi32, #ttg.slice<{dim = 3, parent = #blocked13}>> -> tensor<1x4x1x1xi32, #blocked13>
    %20 = ttg.convert_layout %19 : tensor<1x4x1x1xi32, #blocked13> -> tensor<1x4x1x1xi32, #blocked1>
    %21 = arith.muli %20, %cst_0 : tensor<1x4x1x1xi32, #blocked1>
    %22 = tt.broadcast %11 : tensor<4x1x1x1xi32, #blocked2> -> tensor<4x4x1x1xi32, #blocked2>
    %23 = ttg.convert_layout %22 : tensor<4x4x1x1xi32, #blocked2> -> tensor<4x4x1x1xi32, #blocked1>
    %24 = tt.broadcast %21 : tensor<1x4x1x1xi32, #blocked1> -> tensor<4x4x1x1xi32, #blocked1>
    %25 = arith.addi %23, %24 : tensor<4x4x1x1xi32, #blocked1>
    %26 = ttg.convert_layout %1 : tensor<8xi32, #blocked3> -> tensor<8xi32, #ttg.slice<{dim = 0, parent = #blocked9}>>
    %27 = tt.expand_dims %26 {axis = 0 : i32} : tensor<8xi32, #ttg.slice<{dim = 0, parent = #blocked9}>> -> tensor<1x8xi32, #blocked9>
    %28 = ttg.convert_layout %27 : tensor<1x8xi32, #blocked9> -> tensor<1x8xi32, #blocked14>
    %29 = ttg.convert_layout %28 : tensor<1x8xi32, #blocked14> -> tensor<1x8xi32, #ttg.slice<{dim = 1, parent = #blocked15}>>
    %30 = tt.expand_dims %29 {axis = 1 : i32} : tensor<1x8xi32, #ttg.slice<{dim = 1, parent = #blocked15}>> -> tensor<1x1x8xi32, #blocked15>
    %31 = ttg.convert_layout %30 : tensor<1x1x8xi32, #blocked15> -> tensor<1x1x8xi32, #blocked16>
    %32 = ttg.convert_layout %31 : tensor<1x1x8xi32, #blocked16> -> tensor<1x1x8xi32, #ttg.slice<{dim = 3, parent = #blocked17}>>
    %33 = tt.expand_dims %32 {axis = 3 : i32} : tensor<1x1x8xi32, #ttg.slice<{dim = 3, parent = #blocked17}>> -> tensor<1x1x8x1xi32, #blocked17>
    %34 = ttg.convert_layout %33 : tensor<1x1x8x1xi32, #blocked17> -> tensor<1x1x8x1xi32, #blocked>
    %35 = arith.muli %34, %cst : tensor<1x1x8x1xi32, #blocked>
    %36 = tt.broadcast %25 : tensor<4x4x1x1xi32, #blocked1> -> tensor<4x4x8x1xi32, #blocked1>
    %37 = ttg.convert_layout %36 : tensor<4x4x8x1xi32, #blocked1> -> tensor<4x4x8x1xi32, #blocked18>
    %38 = tt.broadcast %35 : tensor<1x1x8x1xi32, #blocked> -> tensor<4x4x8x1xi32, #blocked>
    %39 = ttg.convert_layout %38 : tensor<4x4x8x1xi32, #blocked> -> tensor<4x4x8x1xi32, #blocked18>
    %40 = arith.addi %37, %39 : tensor<4x4x8x1xi32, #blocked18>
    %41 = ttg.convert_layout %31 : tensor<1x1x8xi32, #blocked16> -> tensor<1x1x8xi32, #ttg.slice<{dim = 2, parent = #blocked19}>>
    %42 = tt.expand_dims %41 {axis = 2 : i32} : tensor<1x1x8xi32, #ttg.slice<{dim = 2, parent = #blocked19}>> -> tensor<1x1x1x8xi32, #blocked19>
    %43 = ttg.convert_layout %42 : tensor<1x1x1x8xi32, #blocked19> -> tensor<1x1x1x8xi32, #blocked20>
    %44 = tt.broadcast %40 : tensor<4x4x8x1xi32, #blocked18> -> tensor<4x4x8x8xi32, #blocked18>
    %45 = ttg.convert_layout %44 : tensor<4x4x8x8xi32, #blocked18> -> tensor<4x4x8x8xi32, #blocked21>
    %46 = tt.broadcast %43 : tensor<1x1x1x8xi32, #blocked20> -> tensor<4x4x8x8xi32, #blocked20>
    %47 = ttg.convert_layout %46 : tensor<4x4x8x8xi32, #blocked20> -> tensor<4x4x8x8xi32, #blocked21>
    %48 = arith.addi %45, %47 : tensor<4x4x8x8xi32, #blocked21>
    %49 = tt.splat %arg0 : !tt.ptr<i32> -> tensor<4x4x8x8x!tt.ptr<i32>, #blocked21>
    %50 = tt.addptr %49, %48 : tensor<4x4x8x8x!tt.ptr<i32>, #blocked21>, tensor<4x4x8x8xi32, #blocked21>
    %51 = ttg.convert_layout %50 : tensor<4x4x8x8x!tt.ptr<i32>, #blocked21> -> tensor<4x4x8x8x!tt.ptr<i32>, #blocked22>
    %52 = tt.load %51 : tensor<4x4x8x8x!tt.ptr<i32>, #blocked22>
    %53 = ttg.convert_layout %52 : tensor<4x4x8x8xi32, #blocked22> -> tensor<4x4x8x8xi32, #blocked21>
    %54 = tt.reshape %53 : tensor<4x4x8x8xi32, #blocked21> -> tensor<8x8x16xi32, #blocked23>
    %55 = tt.make_range {end = 16 : i32, start = 0 : i32} : tensor<16xi32, #blocked3>
    %56 = ttg.convert_layout %55 : tensor<16xi32, #blocked3> -> tensor<16xi32, #ttg.slice<{dim = 0, parent = #blocked9}>>
    %57 = tt.expand_dims %56 {axis = 0 : i32} : tensor<16xi32, #ttg.slice<{dim = 0, parent = #blocked9}>> -> tensor<1x16xi32, #blocked9>
    %58 = ttg.convert_layout %57 : tensor<1x16xi32, #blocked9> -> tensor<1x16xi32, #blocked24>
    %59 = ttg.convert_layout %58 : tensor<1x16xi32, #blocked24> -> tensor<1x16xi32, #ttg.slice<{dim = 1, parent = #blocked25}>>
    %60 = tt.expand_dims %59 {axis = 1 : i32} : tensor<1x16xi32, #ttg.slice<{dim = 1, parent = #blocked25}>> -> tensor<1x1x16xi32, #blocked25>
    %61 = ttg.convert_layout %60 : tensor<1x1x16xi32, #blocked25> -> tensor<1x1x16xi32, #blocked26>
    %62 = tt.broadcast %61 : tensor<1x1x16xi32, #blocked26> -> tensor<8x8x16xi32, #blocked26>
    %63 = ttg.convert_layout %62 : tensor<8x8x16xi32, #blocked26> -> tensor<8x8x16xi32, #blocked23>
    %64:2 = "tt.reduce"(%54, %63) <{axis = 2 : i32}> ({
    ^bb0(%arg2: i32, %arg3: i32, %arg4: i32, %arg5: i32):
      %78 = arith.cmpi eq, %arg2, %arg4 : i32
      %79 = arith.cmpi slt, %arg3, %arg5 : i32
      %80 = arith.andi %78, %79 : i1
      %81 = arith.cmpi slt, %arg2, %arg4 : i32
      %82 = arith.ori %81, %80 : i1
      %83 = arith.select %82, %arg2, %arg4 : i32
      %84 = arith.select %82, %arg3, %arg5 : i32
      tt.reduce.return %83, %84 : i32, i32
    }) : (tensor<8x8x16xi32, #blocked23>, tensor<8x8x16xi32, #blocked23>) -> (tensor<8x8xi32, #ttg.slice<{dim = 2, parent = #blocked23}>>, tensor<8x8xi32, #ttg.slice<{dim = 2, parent = #blocked23}>>)
    %65 = ttg.convert_layout %64#1 : tensor<8x8xi32, #ttg.slice<{dim = 2, parent = #blocked23}>> -> tensor<8x8xi32, #blocked14>
    %66 = ttg.convert_layout %65 : tensor<8x8xi32, #blocked14> -> tensor<8x8xi32, #ttg.slice<{dim = 2, parent = #blocked27}>>
    %67 = tt.expand_dims %66 {axis = 2 : i32} : tensor<8x8xi32, #ttg.slice<{dim = 2, parent = #blocked27}>> -> tensor<8x8x1xi32, #blocked27>
    %68 = ttg.convert_layout %67 : tensor<8x8x1xi32, #blocked27> -> tensor<8x8x1xi32, #blocked28>
    %69 = ttg.convert_layout %1 : tensor<8xi32, #blocked3> -> tensor<8xi32, #ttg.slice<{dim = 1, parent = #blocked4}>>
    %70 = tt.expand_dims %69 {axis = 1 : i32} : tensor<8xi32, #ttg.slice<{dim = 1, parent = #blocked4}>> -> tensor<8x1xi32, #blocked4>
    %71 = ttg.convert_layout %70 : tensor<8x1xi32, #blocked4> -> tensor<8x1xi32, #blocked5>
    %72 = tt.splat %arg1 : !tt.ptr<i32> -> tensor<8x1x!tt.ptr<i32>, #blocked5>
    %73 = tt.addptr %72, %71 : tensor<8x1x!tt.ptr<i32>, #blocked5>, tensor<8x1xi32, #blocked5>
    %74 = "tt.reduce"(%68) <{axis = 0 : i32}> ({
    ^bb0(%arg2: i32, %arg3: i32):
      %78 = arith.addi %arg2, %arg3 : i32
      tt.reduce.return %78 : i32
    }) : (tensor<8x8x1xi32, #blocked28>) -> tensor<8x1xi32, #ttg.slice<{dim = 0, parent = #blocked28}>>
    %75 = ttg.convert_layout %74 : tensor<8x1xi32, #ttg.slice<{dim = 0, parent = #blocked28}>> -> tensor<8x1xi32, #blocked5>
    %76 = ttg.convert_layout %73 : tensor<8x1x!tt.ptr<i32>, #blocked5> -> tensor<8x1x!tt.ptr<i32>, #blocked29>
    %77 = ttg.convert_layout %75 : tensor<8x1xi32, #blocked5> -> tensor<8x1xi32, #blocked29>
    tt.store %76, %77 : tensor<8x1x!tt.ptr<i32>, #blocked29>
    tt.return
  }
}

{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(tritongpu-remove-layout-conversions)",
      disable_threading: true,
      verify_each: true
    }
  }
#-}
