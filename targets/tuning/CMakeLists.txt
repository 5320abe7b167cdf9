castnn_library(castnn_tuning NO_MLIR LINK castnn_support)
