from tests.daemon.virtual_clock import VirtualLoop


def pytest_asyncio_loop_factories(config, item):
    """A reply's time window must not depend on how busy the machine is."""
    return {"virtual": VirtualLoop}
