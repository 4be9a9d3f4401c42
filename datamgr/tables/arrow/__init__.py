"""`datamgr.table`: a table's typed Arrow copy, and the object that reads it."""
