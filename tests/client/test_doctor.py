import pytest

HARMLESS = {"E", "N", "O", "V", "B", "T,2,B"}


@pytest.mark.realtime
@pytest.mark.parametrize(
    ("model", "baud"),
    [("khepera", 9600), ("koala", 38400), ("khepera3", 115200), ("khepera4", 115200), ("epuck", 115200)],
)
def test_it_finds_the_rate_and_the_model_with_harmless_commands(rig, model, baud):
    robot = rig.robot("--model", model, "--baud", baud)
    found = rig.json("kheperactl", "doctor", "--port", robot.port)
    assert (found["model"], found["baud"]) == (model, baud) and set(robot.requests()) <= HARMLESS
    assert ("B" in robot.requests()) == (model in ("khepera3", "khepera4"))
    assert {finding["topic"] for finding in found["findings"]} == {"port", "robot", "latency", "wire", "priority"}
    cures = [finding["cure"] for finding in found["findings"] if finding["topic"] == "wire" and finding["cure"]]
    assert ["19200 baud" in cure for cure in cures] == [True] * (baud == 9600)


@pytest.mark.realtime
def test_each_finding_comes_with_its_cure(rig):
    def cure(port, ok=False):
        return rig.run("kheperactl", "doctor", "--port", port, ok=ok).stdout

    assert "Cure: Check the cable and the name" in cure("absent")
    assert "Cure: Check the robot's power" in cure(rig.robot("--fault", "ignore=1", name="mute").port)
    robot, daemon = rig.pair()
    assert f"in use by process {daemon.process.pid}" in cure(robot.port)
