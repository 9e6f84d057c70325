"""One kind of sensor a file, with its units and its simulation together."""
