"""The classic experiments, one task and its preset in each file. docs/experiments.md describes them."""
