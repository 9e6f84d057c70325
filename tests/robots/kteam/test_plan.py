import pytest
from hypothesis import given
from hypothesis import strategies as st

from kheperad.api import KheperaError, Needs
from kheperad.api.driver import Setup, driver_for


def khepera(baud, camera="none", base=0):
    return driver_for(Setup("khepera", baud, camera, pixel_base=base))


def requests(plan, step=0):
    return [str(read.command) for read in plan.reads(step) + plan.afterwards]


def test_the_controllers_sensors_go_first_and_none_is_asked_twice():
    driver = khepera(38400)
    assert requests(driver.plan(Needs(("proximity",)), ["speeds"], 0.1)) == ["N", "E"]
    assert requests(driver.plan(Needs(("speeds", "ambient")), ["speeds"], 0.1)) == ["E", "O"]


@pytest.mark.parametrize(
    ("pixels", "base", "expected"),
    [(range(0, 64, 4), 0, ["T,2,T"]), ([13], 0, ["T,2,Q,13"]), ([13, 25], 1, ["T,2,R,14"]), ([63], 0, ["T,2,Q,56"])],
)
def test_only_the_pixels_in_use_are_asked_for(pixels, base, expected):
    assert requests(khepera(38400, "k213", base).plan(Needs(("pixels",), tuple(pixels)), (), 0.1)) == expected


@given(st.sets(st.integers(0, 63), min_size=1))
def test_any_set_of_pixels_is_covered_in_short_slices_that_fit(pixels):
    driver = khepera(38400, "k213")
    plan = driver.plan(Needs(("proximity", "pixels"), tuple(pixels)), ["speeds"], 0.1)
    reads = [read for step in range(4) for read in plan.reads(step)]
    assert pixels <= {pixel for read in reads for pixel in read.pixels}
    assert plan.worst_s < 0.1
    assert max(driver.wire_s([read.command]) for read in reads) < 0.027


def test_the_camera_can_be_asked_less_often():
    plan = khepera(38400, "k213").plan(Needs(("brightest",), camera_every=3), (), 0.1)
    assert [requests(plan, step) for step in range(4)] == [["T,2,O"], [], [], ["T,2,O"]]


def test_what_does_not_fit_is_refused_with_the_figures_and_a_rate_that_would_do():
    needs = Needs(("pixels",), tuple(range(0, 64, 4)))
    with pytest.raises(KheperaError, match=r"up to 126 ms at 9600 baud.*95 ms.*fits at 19200 baud"):
        khepera(9600, "k213").plan(needs, ["speeds"], 0.1)


def test_proximity_fits_the_slowest_line():
    assert khepera(9600).plan(Needs(("proximity",)), ["speeds"], 0.1).worst_s < 0.095
