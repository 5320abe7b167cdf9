"""Random graphs whose inputs have ranges of sizes. Each is compiled once and run at many sizes."""
