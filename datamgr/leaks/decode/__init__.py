"""Take any file apart into text. `unpack.Unpacker` gives its pieces, and `folding.Folded` normalises them."""
