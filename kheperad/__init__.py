"""A daemon that drives Khepera-family robots. Plugins start at `kheperad.api`, clients at `kheperad.client`."""

__version__ = "0.1.0"
