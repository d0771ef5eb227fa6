module {
  tt.func public @kernel(%arg0: !tt.ptr<i32> {tt.divisibility = 16 : i32}, %arg1: !tt.ptr<i32> {tt.divisibility = 16 : i32}) attributes {noinline = false} {
    %cst = arith.constant dense<0> : tensor<1x1xi32>
    %c1_i32 = arith.constant 1 : i32
    %false = arith.constant false
    %c0_i32 = arith.constant 0 : i32
    %c1_i64 = arith.constant 1 : i64
    %c5_i64 = arith.constant 5 : i64
    %0 = tt.make_tensor_ptr %arg0, [%c5_i64, %c1_i64], [%c1_i64, %c1_i64], [%c0_i32, %c0_i32] {order = array<i32: 1, 0>} : <tensor<1x1xi32>>
    %1:2 = scf.while (%arg2 = %0, %arg3 = %cst) : (!tt.ptr<tensor<1x1xi32>>, tensor<1x1xi32>) -> (!tt.ptr<tensor<1x1xi32>>, tensor<1x1xi32>) {
      scf.condition(%false) %arg2, %arg3 : !tt.ptr<tensor<1x1xi32>>, tensor<1x1xi32>
    } do {
    ^bb0(%arg2: !tt.ptr<tensor<1x1xi32>>, %arg3: tensor<1x1xi32>):
      %3 = tt.advance %arg2, [%c1_i32, %c0_i32] : <tensor<1x1xi32>>
      %4 = tt.load %3 : !tt.ptr<tensor<1x1xi32>>
      scf.yield %3, %4 : !tt.ptr<tensor<1x1xi32>>, tensor<1x1xi32>
    }
    %2 = tt.splat %arg1 : !tt.ptr<i32> -> tensor<1x1x!tt.ptr<i32>>
    tt.store %2, %1#1 : tensor<1x1x!tt.ptr<i32>>
    tt.return
  }
}

{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(triton-rewrite-tensor-pointer)",
      disable_threading: true,
      verify_each: true
    }
  }
#-}
