# Protobuf is linked statically, so that castnn needs no library of it where it runs.
castnn_library(castnn_onnx NO_MLIR FOLDERS onnx LINK castnn_support ${PROTOBUF_ARCHIVE})
castnn_library(castnn_import FOLDERS . tensors control decoder operators ml
               LINK castnn_onnx castnn_emit castnn_evaluate)
