"""Finding a dataset's content in other files.

`decode/` turns any file into text. `index/` keeps keyed fingerprints of a dataset's text. `match/` looks for
those in decoded text. `scanner.scan_inputs` puts the three together, and `remote` runs it on a cluster.
"""
