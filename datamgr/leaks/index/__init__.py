"""The index of one dataset, which holds fingerprints and no text.

`content.read_content` reads a dataset, `build.build_index` writes its index, and `file.Index` looks in it.
"""
