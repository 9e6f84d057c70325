import pytest

from kheperad.api import Source
from tests.rig import refusal, scripted, until


@pytest.mark.parametrize(
    ("misdeed", "cause"),
    [
        *(("raise", "ZeroDivisionError"), ("exit", "process ended"), ("block", "no answer")),
        pytest.param("hang", "no answer", marks=pytest.mark.realtime),
        pytest.param("slow", "has to fit within its tick", marks=pytest.mark.realtime),
        *((misdeed, "two finite speeds") for misdeed in ("nan", "inf", "shape", "none")),
    ],
)
def test_a_failing_controller_stops_the_robot_and_the_next_load_works(rig, misdeed, cause):
    robot, daemon = rig.pair() if "realtime" in rig.marks else rig.pair("--lockstep")
    daemon.client().load(scripted(misdeed=misdeed), start=True)
    assert cause in daemon.reaches("fault").reason
    daemon.ticks_pass(2)
    assert robot.stopped() and {request for request in robot.requests() if request[0] == "D"} == {"D,0,0", "D,5,-5"}
    assert misdeed != "raise" or until(lambda: "stranger.py" in daemon.log.read_text())
    daemon.drive(robot)


@pytest.mark.realtime
def test_a_controller_that_hangs_in_an_evaluation_is_stopped_without_waiting_for_a_tick(rig):
    robot, daemon = rig.pair(period_s=1, reset="scripted")
    assert "no answer" in str(refusal(daemon.client().evaluate, scripted(left=16, right=-16, misdeed="hang", at=2)))
    assert until(robot.stopped) and robot.requests().count("D,2,-2") == 1
    driven = next(exchange["arrived"] for exchange in robot.exchanges if exchange["request"] == "D,2,-2")
    assert robot.stopped_at(driven) - driven < 1.6  # it hangs one period later, and the tick after that is at 2 s


def test_pushing_a_wall_ends_in_a_stop_after_ten_seconds(rig):
    robot, daemon = rig.pair("--lockstep", "--pose", "472,300,0")
    daemon.client().load(scripted(left=40, right=40), start=True)
    assert "stalled for 10 s" in daemon.reaches("fault").reason and until(robot.stopped)
    assert 100 <= robot.requests().count("D,5,5") <= 103
    assert daemon.metric("kheperad_faults_total", cause="stall") == 1


def test_telemetry_that_is_no_json_or_cannot_be_drawn_is_refused_at_load(rig):
    client = rig.daemon("sim://?lockstep", "--free-run").client()
    assert "tuple" in str(refusal(client.load, scripted(misdeed="telemetry")))
    assert "probes" in str(refusal(client.load, scripted(misdeed="probes")))


def test_a_controller_that_only_observes_does_not_leave_the_robot_driving(rig):
    robot, daemon = rig.pair("--lockstep", "--pose", "250,300,0")
    observer = Source("eye.net", b"s\n1\nL 0 1\nN 0,0 N 2\n*")
    assert daemon.client().evaluate(observer, 1, 10).fitness == pytest.approx(0.5, abs=0.01)
    daemon.drive(robot)
    daemon.client().load(observer)
    assert until(robot.stopped) and daemon.status().state == "running"
