castnn_library(castnn_shapes NO_MLIR HOT LINK castnn_support)
