#blocked = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32, "ttng.two-ctas" = false} {
  tt.func public @kernel(%arg0: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %arg1: i32 {tt.divisibility = 16 : i32}) attributes {noinline = false} {
    %c1_i32 = arith.constant 1 : i32
    %c2_i32 = arith.constant 2 : i32
    %cst = arith.constant dense<1.000000e+00> : tensor<1xf32, #blocked>
    %c0_i32 = arith.constant 0 : i32
    %cst_0 = arith.constant dense<0.000000e+00> : tensor<1xf32, #blocked>
    %0 = arith.cmpi ne, %arg1, %c0_i32 : i32
    %1 = scf.for %arg2 = %c0_i32 to %c2_i32 step %c1_i32 iter_args(%arg3 = %cst_0) -> (tensor<1xf32, #blocked>)  : i32 {
      %3 = scf.while (%arg4 = %arg3) : (tensor<1xf32, #blocked>) -> tensor<1xf32, #blocked> {
        scf.condition(%0) %arg4 : tensor<1xf32, #blocked>
      } do {
      ^bb0(%arg4: tensor<1xf32, #blocked>):
        scf.yield %cst : tensor<1xf32, #blocked>
      }
      scf.yield %3 : tensor<1xf32, #blocked>
    } {tt.warp_specialize}
    %2 = tt.splat %arg0 : !tt.ptr<f32> -> tensor<1x!tt.ptr<f32>, #blocked>
    tt.store %2, %1 : tensor<1x!tt.ptr<f32>, #blocked>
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
