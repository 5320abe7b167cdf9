castnn_library(castnn_support NO_MLIR HOT)
