"""Runs a command, and prints its peak memory in MB. A child counts its parent's memory, so this one is small."""

import os
import sys

_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_maxrss / 1e3, file=sys.stderr)
sys.exit(status != 0)
