castnn_library(castnn_select NO_MLIR HOT LINK castnn_support)
