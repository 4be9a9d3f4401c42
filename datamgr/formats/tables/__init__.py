"""Whole tables, in any format and over any number of files: finding, reading and counting them."""
