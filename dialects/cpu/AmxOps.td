// The operations on the eight tile registers of Intel's AMX.
#ifndef CASTNN_AMX_OPS_TD
#define CASTNN_AMX_OPS_TD

include "dialects/cpu/CpuAttributes.td"
include "mlir/IR/OpBase.td"

// The registers are state and not values, so these ops have unknown effects and keep their order.
class Cpu_TileOp<string mnemonic> : Op<Cpu_Dialect, "tile_" # mnemonic>;

def Cpu_Tile : ConfinedAttr<I64Attr, [IntMinValue<0>, IntMaxValue<7>]>;
def Cpu_Pointer : MemRefRankOf<[AnyType], [1]>;

def Cpu_TileConfigureOp : Cpu_TileOp<"configure"> {
  let summary = "Gives the tiles their shapes, for steps of `step_bytes` along the depth";
  let description = [{
    Tiles 0 to 3 hold 16 x 16 accumulators. Tiles 4 and 5 hold 16 rows of the left operand, each of
    `step_bytes`. Tiles 6 and 7 hold 16 columns of the right one, with 4 bytes of each in a row.
  }];
  let arguments = (ins ConfinedAttr<I64Attr, [IntMinValue<4>, IntMaxValue<64>]>:$step_bytes);
  let assemblyFormat = "$step_bytes attr-dict";
}

def Cpu_TileReleaseOp : Cpu_TileOp<"release"> {
  let summary = "Gives the tiles up, so that the system need not save them";
  let assemblyFormat = "attr-dict";
}

def Cpu_TileZeroOp : Cpu_TileOp<"zero"> {
  let summary = "Fills a tile with zeros";
  let arguments = (ins Cpu_Tile:$tile);
  let assemblyFormat = "$tile attr-dict";
}

def Cpu_TileLoadOp : Cpu_TileOp<"load"> {
  let summary = "Loads rows that are `stride` elements apart";
  let description = [{ What `streams` is not used again soon, and gives way in the first cache. }];
  let arguments = (ins Cpu_Tile:$tile, Cpu_Pointer:$base, Index:$index, I64Attr:$stride,
                       UnitAttr:$streams);
  let assemblyFormat = "$tile `,` $base `[` $index `]` `stride` $stride attr-dict `:` type($base)";
}

def Cpu_TileStoreOp : Cpu_TileOp<"store"> {
  let summary = "Stores rows that are `stride` elements apart";
  let arguments = (ins Cpu_Tile:$tile, Cpu_Pointer:$base, Index:$index, I64Attr:$stride);
  let assemblyFormat = "$tile `,` $base `[` $index `]` `stride` $stride attr-dict `:` type($base)";
}

def Cpu_TileDotOp : Cpu_TileOp<"dot"> {
  let summary = "Adds the product of two tiles to a third";
  let description = [{
    `element` is that of `lhs`: `bf16`, `ui8` or `i8`. Beside an integer, `rhs` holds int8.
  }];
  let arguments = (ins Cpu_Tile:$acc, Cpu_Tile:$lhs, Cpu_Tile:$rhs, TypeAttr:$element);
  let assemblyFormat = "$acc `,` $lhs `,` $rhs `of` $element attr-dict";
}

#endif
