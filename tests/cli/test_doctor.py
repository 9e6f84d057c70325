import pytest
import serial

HARMLESS = {"E", "N", "O", "V", "B", "T,2,B", "D,0,0", "D,l0,l0"}


@pytest.mark.parametrize(
    ("model", "baud"),
    [("khepera", 9600), ("koala", 38400), ("khepera3", 115200), ("khepera4", 115200), ("epuck", 115200)],
)
def test_it_finds_the_rate_and_the_model_with_harmless_commands(rig, model, baud):
    robot = rig.robot("--lockstep", "--model", model, "--baud", baud)
    found = rig.json("kheperactl", "doctor", "--port", robot.port)
    assert (found["model"], found["baud"]) == (model, baud) and set(robot.requests()) <= HARMLESS
    assert ("B" in robot.requests()) == (model in ("khepera3", "khepera4"))
    assert {each["topic"] for each in found["findings"]} == {"port", "robot", "wheels", "latency", "wire", "priority"}
    cures = [finding["cure"] for finding in found["findings"] if finding["topic"] == "wire" and finding["cure"]]
    assert ["19200 baud" in cure for cure in cures] == [True] * (baud == 9600)


def test_each_finding_comes_with_its_cure(rig):
    def cure(port, ok=False):
        return rig.run("kheperactl", "doctor", "--port", port, ok=ok).stdout

    assert "Cure: Check the cable and the name" in cure("absent")
    assert "Cure: Check the robot's power" in cure(rig.robot("--lockstep", "--fault", "ignore=1", name="mute").port)
    robot, daemon = rig.pair("--lockstep")
    assert f"in use by process {daemon.process.pid}" in cure(robot.port)


@pytest.mark.parametrize("deaf", [False, True])
def test_it_stops_turning_wheels_and_never_calls_them_ok(rig, deaf):
    robot = rig.robot("--lockstep", *["--fault=ignore D,0,0"] * 9 * deaf)
    with serial.Serial(str(robot.port), 38400, timeout=10) as line:
        line.write(b"D,5,-5\n")
        line.readline()
    shown = rig.run("kheperactl", "doctor", "--port", robot.port, ok=not deaf).stdout
    assert ("FAIL wheels" if deaf else "warn wheels    they were turning") in shown and robot.moving() == deaf


@pytest.mark.realtime
def test_a_slow_line_has_no_rate_and_gets_the_period_that_would_do(rig):
    robot = rig.robot("--model", "khepera4", "--round-trip", 45)
    found = rig.json("kheperactl", "doctor", "--port", robot.port)
    assert (found["model"], found["baud"]) == ("khepera4", None) and found["round_trip_s"] > 0.04
    texts = {finding["topic"]: f"{finding['text']} {finding['cure']}" for finding in found["findings"]}
    assert "baud" not in "".join(texts.values()) and "It fits with a period of 0." in texts["wire"]
