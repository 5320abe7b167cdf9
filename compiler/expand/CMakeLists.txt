castnn_library(castnn_expand LINK castnn_emit)
