// The operations of the kernel dialect.
#ifndef CASTNN_KERNEL_OPS_TD
#define CASTNN_KERNEL_OPS_TD

include "dialects/graph/Parameters.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Kernel_Dialect : Dialect {
  let name = "kernel";
  let cppNamespace = "::castnn::kernel";
  let summary = "A plan of launches, and what kernels need beyond the upstream dialects";
  let description = [{
    A kernel is a `func.func` of `scf`, `arith`, `math`, `memref` and `vector` ops. All its memory
    is `memref<?xT>`, which stands for a plain pointer. A CPU kernel's last argument is its task.
  }];
  let dependentDialects = ["::castnn::graph::GraphDialect", "mlir::func::FuncDialect",
                           "mlir::vector::VectorDialect"];
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
}

class Kernel_GraphAttr<string name>
    : Attr<CPred<"llvm::isa<::castnn::graph::" # name # "Attr>($_self)">, "a #graph." # !tolower(name)> {
  let storageType = "::castnn::graph::" # name # "Attr";
  let returnType = storageType;
  let convertFromStorage = "$_self";
}
def Kernel_Ports : TypedArrayAttrBase<Kernel_GraphAttr<"Port">, "an array of #graph.port">;

def Kernel_Requirements
    : TypedArrayAttrBase<Kernel_GraphAttr<"Requirement">, "an array of #graph.requirement">;
def Kernel_States : TypedArrayAttrBase<Kernel_GraphAttr<"State">, "an array of #graph.state">;
def Kernel_Sizes : OptionalAttr<Kernel_GraphAttr<"Sizes">>;

def Kernel_IdKind : I32EnumAttr<"IdKind", "which of a work-item's numbers", [
    I32EnumAttrCase<"Global", 0, "global">, I32EnumAttrCase<"Local", 1, "local">,
    I32EnumAttrCase<"Group", 2, "group">]> {
  let cppNamespace = "::castnn::kernel";
}

def Kernel_Pointer : MemRefRankOf<[AnyType], [1]>;
def Kernel_Groups : FixedVectorOfRank<[2]>;

class Kernel_Op<string mnemonic, list<Trait> traits = []> : Op<Kernel_Dialect, mnemonic, traits>;
class Kernel_StepsOp<string mnemonic> : Kernel_Op<mnemonic, [NoTerminator, SingleBlock]>;

//===- The plan ------------------------------------------------------------------------------===//

def Kernel_PlanOp : Kernel_StepsOp<"plan"> {
  let summary = "The steps of one run, in order";
  let arguments = (ins Kernel_Ports:$inputs, Kernel_Ports:$outputs, I64Attr:$arena_bytes,
                       OptionalAttr<Kernel_Requirements>:$requirements,
                       OptionalAttr<Kernel_States>:$states,
                       OptionalAttr<Kernel_GraphAttr<"Decoder">>:$decoder);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "attr-dict-with-keyword $body";
}

def Kernel_BufferOp : Kernel_Op<"buffer", [Pure]> {
  let summary = "A pointer `offset` bytes into a space, used for `bytes` bytes from `start`";
  let arguments = (ins Kernel_GraphAttr<"Space">:$space, I64Attr:$index, I64Attr:$offset,
                       I64Attr:$start, I64Attr:$bytes);
  let results = (outs Kernel_Pointer:$result);
  let assemblyFormat = [{
    $space $index `offset` $offset `touches` $bytes `from` $start attr-dict `:` type($result)
  }];
}

def Kernel_WeightsOp : Kernel_Op<"weights", [Pure]> {
  let summary = "A pointer `offset` bytes into a blob, packed as its kernel wants it";
  let arguments = (ins ElementsAttr:$value, I64Attr:$offset, BlobLeaseProperty:$lease);
  let results = (outs Kernel_Pointer:$result);
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins "mlir::Type":$type, "mlir::ElementsAttr":$value, "int64_t":$offset), [{
    $_state.addTypes(type);
    auto &properties = $_state.getOrAddProperties<Properties>();
    properties.value = value;
    properties.offset = $_builder.getI64IntegerAttr(offset);
    properties.lease = graph::BlobLease(value);
  }]>];
  let assemblyFormat = "$value `offset` $offset attr-dict `->` type($result)";
}

def Kernel_SizesOp : Kernel_Op<"sizes", [Pure]> {
  let summary = "A pointer to these sizes as `i32`, which the host works out";
  let arguments = (ins Kernel_GraphAttr<"Sizes">:$sizes);
  let results = (outs Kernel_Pointer:$result);
  let assemblyFormat = "$sizes attr-dict `:` type($result)";
}

def Kernel_OperationOp : Kernel_StepsOp<"operation"> {
  let summary = "The launches that compute one fused operation of the graph";
  let description = [{ Its attributes are for the manifest and for comments. }];
  let arguments = (ins StrAttr:$name, StrArrayAttr:$nodes, StrAttr:$algorithm, StrAttr:$shapes,
                       I64Attr:$flops, I64Attr:$bytes_moved, UnitAttr:$at_bound);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "$name attr-dict-with-keyword $body";
}

def Kernel_LaunchOp : Kernel_Op<"launch"> {
  let summary = "Runs a kernel for each index of `grid`, on OpenCL in groups of `group`";
  let description = [{ With `sizes`, those are a run's grid, and `grid` is their bound. }];
  let arguments = (ins FlatSymbolRefAttr:$callee, Variadic<Kernel_Pointer>:$arguments,
                       DenseI64ArrayAttr:$grid, DenseI64ArrayAttr:$group, Kernel_Sizes:$sizes);
  let assemblyFormat = [{
    $callee `(` $arguments `)` `grid` $grid `group` $group attr-dict (`:` type($arguments)^)?
  }];
  let hasVerifier = 1;
}

def Kernel_BindOp : Kernel_Op<"bind"> {
  let summary = "A `graph.bind`, after which the host works out the sizes that follow from it";
  let arguments = (ins Kernel_Pointer:$value, Kernel_GraphAttr<"Sizes">:$sizes, StrAttr:$node,
                       OptionalAttr<StrAttr>:$bounded);
  let assemblyFormat = "$sizes `to` $value attr-dict `:` type($value)";
}

def Kernel_DrawOp : Kernel_Op<"draw"> {
  let summary = "A `graph.draw`";
  let arguments = (ins Kernel_GraphAttr<"Sizes">:$sizes);
  let assemblyFormat = "$sizes attr-dict";
}

def Kernel_IfOp : Kernel_StepsOp<"if"> {
  let summary = "Runs one of two lists of steps";
  let arguments = (ins Kernel_Pointer:$condition);
  let regions = (region SizedRegion<1>:$thenRegion, SizedRegion<1>:$elseRegion);
  let assemblyFormat = [{
    $condition attr-dict-with-keyword `:` type($condition) $thenRegion `else` $elseRegion
  }];
}

def Kernel_LoopOp : Kernel_StepsOp<"loop"> {
  let summary = "Repeats steps `trips` times, stopping before a trip at which `condition` is false";
  let description = [{ With `sizes`, that is a run's number of trips, and `trips` is its bound. }];
  let arguments = (ins I64Attr:$trips, Optional<Kernel_Pointer>:$condition, Kernel_Sizes:$sizes);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    $trips (`while` $condition^ `:` type($condition))? attr-dict-with-keyword $body
  }];
}

def Kernel_ChoiceOp : Kernel_StepsOp<"choice"> {
  let summary = "Ways to the same result, the best first; the runtime takes one that fits";
  let regions = (region VariadicRegion<SizedRegion<1>>:$alternatives);
  let assemblyFormat = "attr-dict-with-keyword $alternatives";
}

//===- Inside kernels ------------------------------------------------------------------------===//

def Kernel_OffsetOp : Kernel_Op<"offset", [Pure, AllTypesMatch<["base", "result"]>]> {
  let summary = "A pointer moved by a number of elements";
  let arguments = (ins Kernel_Pointer:$base, Index:$elements);
  let results = (outs Kernel_Pointer:$result);
  let assemblyFormat = "$base `[` $elements `]` attr-dict `:` type($base)";
  let hasFolder = 1;
}

def Kernel_ScratchOp : Kernel_Op<"scratch", [Pure]> {
  let summary = "`bytes` bytes at `offset` in the memory that a CPU task has to itself";
  let arguments = (ins I64Attr:$offset, I64Attr:$bytes);
  let results = (outs Kernel_Pointer:$result);
  let assemblyFormat = "$bytes `at` $offset attr-dict `:` type($result)";
}

def Kernel_FollowsOp : Kernel_Op<"follows", [Pure]> {
  let summary = "Whether the scratch memory is as the previous task of this launch left it";
  let description = [{ That may spare a task work, but must not change its results. }];
  let results = (outs I1:$result);
  let assemblyFormat = "attr-dict";
}

def Kernel_LoadFirstOp : Kernel_Op<"load_first"> {
  let summary = "Loads the first `count` lanes, and touches no memory for the rest, which are zero";
  let arguments = (ins Arg<Kernel_Pointer, "", [MemRead]>:$base, Index:$index, I64Attr:$count);
  let results = (outs AnyVectorOfNonZeroRank:$result);
  let assemblyFormat = "$count `of` $base `[` $index `]` attr-dict `:` type($base) `,` type($result)";
}

def Kernel_StoreFirstOp : Kernel_Op<"store_first"> {
  let summary = "Stores the first `count` lanes";
  let arguments = (ins AnyVectorOfNonZeroRank:$value, Arg<Kernel_Pointer, "", [MemWrite]>:$base,
                       Index:$index, I64Attr:$count);
  let assemblyFormat = [{
    $count `of` $value `,` $base `[` $index `]` attr-dict `:` type($base) `,` type($value)
  }];
}

def Kernel_LaneFmaOp : Kernel_Op<"lane_fma", [Pure, AllTypesMatch<["lhs", "rhs", "acc", "result"]>]> {
  let summary = "`lhs[lane] * rhs + acc`";
  let arguments = (ins AnyVectorOfNonZeroRank:$lhs, I64Attr:$lane, AnyVectorOfNonZeroRank:$rhs,
                       AnyVectorOfNonZeroRank:$acc);
  let results = (outs AnyVectorOfNonZeroRank:$result);
  let assemblyFormat = "$lhs `[` $lane `]` `,` $rhs `,` $acc attr-dict `:` type($result)";
}

def Kernel_RoundOp : Kernel_Op<"round", [Pure]> {
  let summary = "Converts floats to the nearest integers, ties to even, which must fit";
  let arguments = (ins VectorOfNonZeroRankOf<[F32]>:$value);
  let results = (outs VectorOfNonZeroRankOf<[I32]>:$result);
  let assemblyFormat = "$value attr-dict `:` type($value) `to` type($result)";
}

def Kernel_LoadGroupsOp : Kernel_Op<"load_groups"> {
  let summary = "Loads a vector of lanes x group elements, each group 32 bits wide";
  let description = [{
    With `splat`, loads one group into every lane. Elements in memory may be narrower still, and
    are then extended, by zeros if `is_unsigned`.
  }];
  let arguments = (ins Arg<Kernel_Pointer, "", [MemRead]>:$base, Index:$index, UnitAttr:$splat,
                       UnitAttr:$is_unsigned);
  let results = (outs Kernel_Groups:$result);
  let assemblyFormat = "$base `[` $index `]` attr-dict `:` type($base) `,` type($result)";
}

def Kernel_StoreGroupsOp : Kernel_Op<"store_groups"> {
  let summary = "Stores such a vector";
  let arguments = (ins Kernel_Groups:$value, Arg<Kernel_Pointer, "", [MemWrite]>:$base,
                       Index:$index);
  let assemblyFormat = "$value `,` $base `[` $index `]` attr-dict `:` type($base) `,` type($value)";
}

def Kernel_DotOp : Kernel_Op<"dot", [Pure, AllTypesMatch<["lhs", "rhs"]>,
                                     AllTypesMatch<["acc", "result"]>]> {
  let summary = "Adds the products of each lane's groups to that lane of `acc`, never saturating";
  let description = [{
    With `lane`, that group of `lhs` serves every lane. Integers are signed, but for `lhs` if
    `is_unsigned`. With `small_pairs` the sum of each two neighbouring products fits int16, so an
    instruction that saturates there, as `vpmaddubsw` does, serves.
  }];
  let arguments = (ins Kernel_Groups:$lhs, Kernel_Groups:$rhs, AnyVectorOfNonZeroRank:$acc,
                       OptionalAttr<I64Attr>:$lane, UnitAttr:$is_unsigned, UnitAttr:$small_pairs);
  let results = (outs AnyVectorOfNonZeroRank:$result);
  let assemblyFormat = [{
    $lhs (`[` $lane^ `]`)? `,` $rhs `,` $acc attr-dict `:` type($lhs) `,` type($result)
  }];
}

def Kernel_HasFeatureOp : Kernel_Op<"has_feature", [Pure]> {
  let summary = "Whether the CPU that runs the kernel has an optional feature";
  let arguments = (ins StrAttr:$feature);
  let results = (outs I1:$result);
  let assemblyFormat = "$feature attr-dict";
}

def Kernel_IntrinsicOp : Kernel_Op<"intrinsic", [NoMemoryEffect]> {
  let summary = "A function that only one target's header has, such as an optional instruction";
  let description = [{ It stays within the branch that has checked for its feature. }];
  let arguments = (ins StrAttr:$callee, Variadic<AnyType>:$arguments, OptionalAttr<I64Attr>:$lane);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $callee `(` $arguments `)` attr-dict `:` functional-type($arguments, $result)
  }];
}

def Kernel_FaultOp : Kernel_Op<"fault"> {
  let summary = "Makes the run end with a status; `code` is a `graph::Fault`";
  let arguments = (ins I32Attr:$code);
  let assemblyFormat = "$code attr-dict";
}

def Kernel_IdOp : Kernel_Op<"id", [Pure]> {
  let summary = "A coordinate of an OpenCL work-item";
  let arguments = (ins Kernel_IdKind:$kind, I64Attr:$dim);
  let results = (outs Index:$result);
  let assemblyFormat = "$kind $dim attr-dict";
}

def Kernel_BarrierOp : Kernel_Op<"barrier"> {
  let summary = "Waits for the work-group, and makes its writes to local memory visible";
  let assemblyFormat = "attr-dict";
}

#endif
