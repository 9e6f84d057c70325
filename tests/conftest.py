"""Each test belongs to one phase, by its marks. pyproject.toml explains the marks, and the Makefile runs the phases."""

import os
import signal
import tempfile

import pytest
from hypothesis import settings

from tests.rig import Rig, is_inherited, private_environment

settings.register_profile("quick", derandomize=True, database=None, deadline=None, max_examples=150)
settings.load_profile("quick")


def pytest_configure(config):
    """Before collection, because importing a kernel already writes to the cache."""
    folder = tempfile.TemporaryDirectory(prefix="kheperad-")
    config.add_cleanup(folder.cleanup)
    for variable in [variable for variable in os.environ if not is_inherited(variable)]:
        del os.environ[variable]
    os.environ.update(private_environment(folder.name), OPENBLAS_NUM_THREADS="1")  # more threads would only spin
    for number in (signal.SIGINT, signal.SIGHUP, signal.SIGQUIT):
        if signal.getsignal(number) is signal.SIG_IGN:  # as under nohup or `&`; children would inherit that
            signal.signal(number, lambda *_: None)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a cancelled run still closes its rig


def pytest_runtest_setup(item):
    if item.get_closest_marker("realtime") and hasattr(item.config, "workerinput"):
        pytest.fail("a real-time test runs alone: leave out -n, or add -m 'not realtime'", pytrace=False)


@pytest.fixture
def rig(request):
    with Rig({mark.name for mark in request.node.iter_markers()}) as rig:
        yield rig
