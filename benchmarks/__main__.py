"""Runs every benchmark, or those named, and prints one table. They need an otherwise idle machine."""

from benchmarks import (
    agreement,
    classic,
    interfaces,
    kv,
    links,
    loop,
    maze,
    night,
    observing,
    scale_out,
    seams,
    search,
    simulator,
    slipping,
    stops,
    thymio,
    transfer,
    vision,
    workloads,
)
from benchmarks.report import print_table

MODULES = (
    loop,
    links,
    stops,
    thymio,
    slipping,
    observing,
    kv,
    simulator,
    workloads,
    seams,
    interfaces,
    scale_out,
    agreement,
    search,
    classic,
    maze,
    transfer,
    vision,
    night,
)
print_table(*(benchmark for module in MODULES for benchmark in module.BENCHMARKS))
