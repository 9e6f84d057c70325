"""The commands `kheperactl` and `khepera-evolve`, the live page and the demo."""
