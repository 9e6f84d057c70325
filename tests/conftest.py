import pytest
from hypothesis import settings

from tests.rig import Rig

settings.register_profile("quick", derandomize=True, database=None, deadline=None, max_examples=150)
settings.load_profile("quick")


@pytest.fixture
def rig():
    # Generous slack, so that a busy test machine does not look like a broken line.
    with Rig(reply_slack_s=0.1) as rig:
        yield rig
