"""A reader for each format of rows. `known.FORMATS` names them."""
