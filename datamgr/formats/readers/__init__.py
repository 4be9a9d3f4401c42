"""A reader for each format of rows. `known.FORMATS` names them.

A reader is a module whose `read(source, columns)` gives every record, blank ones too. It adds to `columns`
the names that the file declares, so that a table with no rows still has them.
"""
