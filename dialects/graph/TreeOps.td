// The graph dialect's ensemble of decision trees.
#ifndef CASTNN_TREE_OPS_TD
#define CASTNN_TREE_OPS_TD

include "dialects/graph/GraphBase.td"

class Graph_Matrix<list<Type> elements>
    : ConfinedType<StaticShapeTensorOf<elements>, [HasAnyRankOfPred<[2]>], "matrix",
                   "::mlir::RankedTensorType">;

def Graph_TreesOp : Op<Graph_Dialect, "trees", [Pure, Graph_ProducerOp]> {
  let summary = "Combines the weights of the leaves that each row reaches in some decision trees";
  let description = [{
    `keys` is rows x columns of unsigned integers, and its column 0 holds zeros. `nodes` is N x 2
    of the same type: a threshold and a link. The low `column_bits` of a link name a column, and the
    rest count forward to the node's first child. A row whose key is above the threshold takes the
    second child, which follows the first.

    A leaf has the link 0, so a step leaves it where it is, and a walk needs no branch. In place of
    a threshold it has its row of `weights`, which is L x W. No walk takes more than `depth` steps,
    and none may leave its tensors.

    `roots` is G x T: the first nodes of G groups of trees. The result is rows x (G * W), with W
    columns for each group. Trees are combined strictly in order, since classes with equal votes
    must get equal sums.
  }];
  let arguments = (ins Graph_Combiner:$combiner, Graph_Matrix<[I32, I64]>:$keys,
                       Graph_Matrix<[I32, I64]>:$nodes, Graph_Matrix<[I32]>:$roots,
                       Graph_Matrix<[F32, F64]>:$weights, I32Attr:$column_bits, I32Attr:$depth);
  let results = (outs StaticShapeTensorOf<[AnyFloat, AnySignlessInteger]>:$result);
  let regions = (region SizedRegion<1>:$epilogue);
  let assemblyFormat = [{
    $combiner $keys `,` $nodes `,` $roots `,` $weights `column_bits` $column_bits `depth` $depth
    attr-dict-with-keyword `:` type($keys) `,` type($nodes) `,` type($roots) `,` type($weights) `->`
    type($result) $epilogue
  }];
  let extraClassDeclaration = [{
    int64_t getGroupCount() { return shapeOf(getRoots())[0]; }
    int64_t getTreesPerGroup() { return shapeOf(getRoots())[1]; }
    int64_t getLeafWidth() { return shapeOf(getWeights())[1]; }
  }];
  let hasVerifier = 1;
}

#endif
