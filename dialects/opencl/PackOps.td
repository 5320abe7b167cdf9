// The operations on packs, which are 32 bits of neighbouring terms: tensor cores and fp16 sums.
#ifndef CASTNN_PACK_OPS_TD
#define CASTNN_PACK_OPS_TD

include "dialects/opencl/OpenCLAttributes.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def OpenCL_Pointer : MemRefRankOf<[AnyType], [1]>;
def OpenCL_Packs : VectorOfLengthAndType<[4], [I32]>;

class OpenCL_Op<string mnemonic, list<Trait> traits = []> : Op<OpenCL_Dialect, mnemonic, traits>;

def OpenCL_LoadPacksOp : OpenCL_Op<"load_packs"> {
  let summary = "Loads 16 bytes of elements of any type";
  let description = [{
    A load for a later step is `ahead`. The device's compiler then keeps it before the next barrier,
    and does not move it to its use.
  }];
  let arguments = (ins Arg<OpenCL_Pointer, "", [MemRead]>:$base, Index:$index, UnitAttr:$ahead);
  let results = (outs OpenCL_Packs:$result);
  let assemblyFormat = "$base `[` $index `]` attr-dict `:` type($base) `,` type($result)";
}

def OpenCL_StorePacksOp : OpenCL_Op<"store_packs"> {
  let summary = "Stores 8 or 16 bytes of elements of any type";
  let arguments = (ins VectorOfLengthAndType<[2, 4], [I32]>:$value,
                       Arg<OpenCL_Pointer, "", [MemWrite]>:$base, Index:$index);
  let assemblyFormat = "$value `,` $base `[` $index `]` attr-dict `:` type($base) `,` type($value)";
}

def OpenCL_HalfFmaOp : OpenCL_Op<"half_fma", [Pure, AllTypesMatch<["rhs", "acc", "result"]>]> {
  let summary = "`lhs * rhs + acc` in fp16, for both terms of each pack";
  let arguments = (ins I32:$lhs, OpenCL_Packs:$rhs, OpenCL_Packs:$acc);
  let results = (outs OpenCL_Packs:$result);
  let assemblyFormat = "$lhs `,` $rhs `,` $acc attr-dict `:` type($result)";
}

def OpenCL_HalfSumOp : OpenCL_Op<"half_sum", [Pure]> {
  let summary = "The sum of the two fp16 of each pack";
  let arguments = (ins OpenCL_Packs:$packs);
  let results = (outs VectorOfLengthAndType<[4], [F32]>:$result);
  let assemblyFormat = "$packs attr-dict `:` type($packs) `to` type($result)";
}

//===- Tensor cores --------------------------------------------------------------------------===//
// A warp is 32 neighbouring work-items, its lanes. All work-items of a group must reach an op that
// passes values between lanes, so those have unknown effects and stay where they are.

def OpenCL_MmaOp : OpenCL_Op<"mma", [AllTypesMatch<["acc", "result"]>]> {
  let summary = "Adds the product of 16 x 8 packs and 8 x 8 packs to a warp's 16 x 8 accumulators";
  let description = [{
    This is PTX's `mma.sync`, and `input` names an `MmaInput`. Lane `4 * g + t` has packs `t` and
    `t + 4`. It gives those of rows `g` and `g + 8`, the first pack of both rows first, and those of
    column `g`. Its accumulators are columns `2 * t` and `2 * t + 1` of the first row, and then of
    the second.
  }];
  let arguments = (ins OpenCL_Packs:$lhs, I32:$first_rhs, I32:$second_rhs,
                       VectorOfLengthAndType<[4], [F32, I32]>:$acc, StrAttr:$input);
  let results = (outs VectorOfLengthAndType<[4], [F32, I32]>:$result);
  let assemblyFormat = [{
    $input $lhs `,` $first_rhs `,` $second_rhs `,` $acc attr-dict `:` type($lhs) `,` type($result)
  }];
}

def OpenCL_RoundToTf32Op : OpenCL_Op<"round_to_tf32", [Pure, AllTypesMatch<["value", "result"]>]> {
  let summary = "Rounds the bits of floats to 10 bits of fraction, where `mma` would cut them off";
  let arguments = (ins OpenCL_Packs:$value);
  let results = (outs OpenCL_Packs:$result);
  let assemblyFormat = "$value attr-dict `:` type($result)";
}

def OpenCL_LoadMatricesOp : OpenCL_Op<"load_matrices"> {
  let summary = "Loads four matrices of 8 x 4 packs from local memory, as `ldmatrix` does";
  let description = [{
    Lane `8 * m + r` points to row `r` of matrix `m`. Lane `4 * g + t` gets pack `t` of row `g` of
    each matrix.
  }];
  let arguments = (ins OpenCL_Pointer:$base, Index:$index);
  let results = (outs OpenCL_Packs:$result);
  let assemblyFormat = "$base `[` $index `]` attr-dict `:` type($base) `,` type($result)";
}

def OpenCL_ShuffleXorOp : OpenCL_Op<"shuffle_xor"> {
  let summary = "The value of the lane whose number differs from this one's in the bits of `mask`";
  let arguments = (ins F32:$value, ConfinedAttr<I64Attr, [IntMinValue<1>, IntMaxValue<31>]>:$mask);
  let results = (outs F32:$result);
  let assemblyFormat = "$value `,` $mask attr-dict";
}

def OpenCL_CopyAsyncOp : OpenCL_Op<"copy_async"> {
  let summary = "Starts to copy 16 bytes into local memory, or zeros unless `inside`";
  let arguments = (ins OpenCL_Pointer:$to, Index:$to_index, OpenCL_Pointer:$from, Index:$from_index,
                       I1:$inside);
  let assemblyFormat = [{
    $from `[` $from_index `]` `to` $to `[` $to_index `]` `if` $inside attr-dict `:` type($from) `,`
    type($to)
  }];
}

def OpenCL_CommitCopiesOp : OpenCL_Op<"commit_copies"> {
  let summary = "Ends a batch of the work-item's copies";
  let assemblyFormat = "attr-dict";
}

def OpenCL_AwaitCopiesOp : OpenCL_Op<"await_copies"> {
  let summary = "Waits for all but the last `pending` batches";
  let arguments = (ins I64Attr:$pending);
  let assemblyFormat = "$pending attr-dict";
}

//===- Warpgroups ----------------------------------------------------------------------------===//
// Hopper's tensor cores take the instructions of four neighbouring warps as one, and run it in the
// background. Those warps must give the same right operand.

def OpenCL_StartProductsOp : OpenCL_Op<"start_products"> {
  let summary = "Starts to add the product of a warp's 16 x 8 packs and 8 x `columns` to its sums";
  let description = [{
    This is PTX's `wgmma`, and it does what an `mma` for each eight columns would. `sums` is a
    private array of their accumulators. Local memory has the first four packs of each column, and
    then the other four. `columns` is 64, 96, 128 or 192.
  }];
  let arguments = (ins OpenCL_Packs:$lhs, OpenCL_Pointer:$rhs, Index:$index, OpenCL_Pointer:$sums,
                       I64Attr:$columns, StrAttr:$input);
  let assemblyFormat = [{
    $input $lhs `,` $rhs `[` $index `]` `into` $sums attr-dict `:` type($lhs) `,` type($rhs) `,`
    type($sums)
  }];
}

def OpenCL_AwaitProductsOp : OpenCL_Op<"await_products"> {
  let summary = "Waits for all products, after which `sums` may be read and the operands changed";
  let arguments = (ins OpenCL_Pointer:$sums, I64Attr:$columns);
  let assemblyFormat = "$sums attr-dict `:` type($sums)";
}

def OpenCL_PublishStoresOp : OpenCL_Op<"publish_stores"> {
  let summary = "Lets products after the next barrier see the work-item's stores to local memory";
  let assemblyFormat = "attr-dict";
}

#endif
