castnn_add_subdirectories()
