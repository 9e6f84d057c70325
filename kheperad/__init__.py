"""A daemon that drives Khepera-family robots. Plugins start at `kheperad.api`, clients at `kheperad.client`."""

from kheperad.host import clock as clock  # first, since it notes when the program began

__version__ = "0.2.0"
