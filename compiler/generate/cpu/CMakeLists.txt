castnn_library(castnn_generate_cpu FOLDERS . product conv integer LINK castnn_generate)
