import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz.targets import TARGETS, examples


@pytest.mark.parametrize("name", TARGETS)
@given(st.data())
def test_a_spliced_example_is_read_or_refused_cleanly(name, data):
    example = data.draw(st.sampled_from(examples(name)))
    at = data.draw(st.integers(0, len(example)))
    TARGETS[name](example[:at] + data.draw(st.binary(max_size=4)) + example[at + data.draw(st.integers(0, 4)) :])
