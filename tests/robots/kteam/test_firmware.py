"""The virtual robot as another program sees it, with literal bytes on a real pseudo-terminal."""

import re

import pytest
import serial

from tests.rig import Rig, until


@pytest.fixture(scope="module")
def robot():
    with Rig() as rig:
        yield rig.robot("--pose", "250,300,0", "--lockstep")


@pytest.fixture
def ask(robot):
    with serial.Serial(str(robot.port), 38400, stopbits=2, timeout=10) as port:

        def ask(request, end="\n"):
            port.write(f"{request}{end}".encode())
            line = port.readline().decode()
            assert line.endswith("\r\n")
            return line[:-2]

        yield ask


def numbers(count):
    return rf"(,-?\d+){{{count}}}"


REPLIES = {
    "A,3800,800,100": "a",
    "B": r"b,5\.02,5\.01",
    "D,0,0": "d",
    "E": "e,0,0",
    "F,3000,20,4000": "f",
    "G,1250,-40": "g",
    "H": "h,1250,-40",
    "I,3": "i,512",
    "J,20,64,20,64": "j",
    "K": "k,0,1,0,0,1,0",
    "L,1,2": "l",
    "N": "n" + numbers(8),
    "O": "o" + numbers(8),
    "P,0,0": "p",
    "W,255,32": "w",
    "R,32": "r,255",
    "T,2,B": "t,2,b,1,0",
    "T,2,N": "t,2,n" + numbers(64),
    "T,2,S": "t,2,s" + numbers(32),
    "T,2,T": "t,2,t" + numbers(16),
    "T,2,Q,8": "t,2,q" + numbers(8),
    "T,2,R,24": "t,2,r" + numbers(16),
    "T,2,M": "t,2,m" + numbers(32),
    "T,2,O": "t,2,o" + numbers(1),
    "T,2,P": "t,2,p" + numbers(1),
    "T,2,L": "t,2,l" + numbers(2),
    "T,2,U,7": "t,2,u",
    "V": ".*Command not found",
    "n": ".*Command not found",
    **dict.fromkeys(["D,1", "D,a,b", "L,5,1", "T,2,Q,60", "T", "D," + "9" * 400 + ",x"], "z,Protocol error"),
}


@pytest.mark.parametrize("end", ["\n", "\r", "\r\n"])
def test_the_whole_command_set_is_answered(ask, end):
    for request, reply in REPLIES.items():
        assert re.fullmatch(reply, ask(request, end)), request


def test_the_turrets_reads_are_views_of_one_image(ask):
    ask("T,2,U,7")
    image, *parts = (list(map(int, ask(f"T,2,{r}").split(",")[3:])) for r in ("N", "S", "T", "R,24", "O", "P"))
    assert parts == [image[::2], image[::4], image[24:40], [image.index(max(image))], [image.index(min(image))]]
    assert max(image) - min(image) > 200


def test_position_control_reaches_its_target(ask):
    ask("G,0,0")
    assert ask("C,500,-500") == "c"
    until(lambda: re.match(r"k,1,0,-?\d,1,0", ask("K")), pause_s=0)
    assert list(map(int, ask("H").split(",")[1:])) == pytest.approx([500, -500], abs=10)


@pytest.mark.realtime
def test_a_restart_prints_the_banner_and_stops_the_wheels(rig):
    robot = rig.robot()
    with serial.Serial(str(robot.port), 9600, timeout=10) as port:
        port.write(b"D,3,3\nrestart\n")
        assert [port.readline()[:16] for _ in range(3)] == [b"d\r\n", b"ROM of minirobot", b"Serial Communica"]
    until(lambda: len(robot.exchanges) == 2)
    assert robot.stopped()
    last = robot.exchanges[-1]
    assert last["replied"] - last["arrived"] >= len(last["reply"]) * 11 / 9600
