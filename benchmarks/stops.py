"""From a fault until the stop has crossed the wire to the robot, at 38400 baud. Each is the worst of 50."""

import os
import random
import secrets
import signal
import time

from benchmarks.report import Figure
from kheperad.client import Client
from tests.rig import Rig, scripted, until

TRIES = int(os.environ.get("TRIES", 50))


def worst_ms(strike):
    """`strike` sets the robot going, causes the fault at any moment of a tick, and returns when that was."""
    delays = []
    with Rig() as rig:
        robot, daemon = rig.robot("--camera", "none"), None
        for _ in range(TRIES):
            if daemon is None or daemon.process.poll() is not None:
                daemon = rig.daemon(robot, camera="none")
            struck = strike(rig, robot, daemon)
            time.sleep(0.05)
            until(robot.stopped)
            delays.append(robot.stopped_at(struck) - struck)
            daemon.process.send_signal(signal.SIGCONT)
            if daemon.process.poll() is None:
                until(lambda daemon=daemon: not daemon.status().state.moves)
                with Client(daemon.socket) as client:
                    client.stop()  # it answers once the robot has confirmed, and the guardian is at rest
                    client.clear()
    return max(delays) * 1e3


def any_moment():
    time.sleep(random.uniform(0.1, 0.2))
    return time.monotonic()


def signalled(*numbers):
    def strike(rig, robot, daemon):
        number = random.choice(numbers)
        daemon.drive(robot)
        struck = any_moment()
        os.killpg(daemon.process.pid, number)
        if number != signal.SIGSTOP:
            daemon.process.wait()
        return struck

    return strike


def worker_killed(rig, robot, daemon):
    daemon.drive(robot)
    workers, struck = daemon.children("khepera-worker"), any_moment()
    for worker in workers:
        worker.kill()
    return struck


def guardian_then_loop_killed(rig, robot, daemon):
    """The loop dies as soon as the new guardian exists, so this times the whole replacement."""
    daemon.drive(robot)
    (guardian,), struck = daemon.children("khepera-guard"), any_moment()
    guardian.kill()
    until(lambda: "guardian died" in daemon.status().reason, pause_s=0.001)
    daemon.process.kill()
    daemon.process.wait()
    return struck


def misbehaving(*misdeeds):
    def strike(rig, robot, daemon):
        since = time.monotonic()
        daemon.drive(robot, scripted(misdeed=random.choice(misdeeds), at=3))
        daemon.reaches("fault")
        first = next(e["received"] for e in robot.exchanges if e["received"] > since and any(e["motors"]))
        return [e["replied"] for e in robot.exchanges if e["request"] == "N" and e["received"] > first][1]

    return strike


def client_killed(rig, robot, daemon):
    client = rig.spawn("kheperactl", "--socket", daemon.socket, "evaluate", "scripted")
    until(robot.moving)
    struck = any_moment()
    client.kill()
    return struck


def stepper_falls_silent(rig, robot, daemon):
    daemon.client().step(secrets.token_hex(8), (40, -40))  # the stop after each try holds against its holder
    return time.monotonic()


def estop(rig, robot, daemon):
    daemon.drive(robot)
    with Client(daemon.socket) as client:
        struck = any_moment()
        client.estop()
    return struck


def reconnection_ms(fault):
    """From the robot's return until it is stopped and the daemon is idle."""
    delays = []
    with Rig() as rig:
        robot, daemon = rig.pair()
        for _ in range(20):
            daemon.drive(robot)
            robot.inject(fault)
            daemon.reaches("disconnected")
            returned = any_moment()
            robot.inject("plug", "calm")
            assert daemon.reaches("idle") and robot.stopped()
            delays.append(time.monotonic() - returned)
    return max(delays) * 1e3


FAULTS = {
    "SIGTERM, SIGINT or SIGHUP": (signalled(signal.SIGTERM, signal.SIGINT, signal.SIGHUP), 100),
    "SIGKILL to the group": (signalled(signal.SIGKILL), 300),
    "SIGSTOP, as a hung loop": (signalled(signal.SIGSTOP), 300),
    "worker killed": (worker_killed, 300),
    "guardian killed and replaced, then the loop killed": (guardian_then_loop_killed, 300),
    "controller raises, exits or returns nonsense": (misbehaving("raise", "exit", "nan", "inf", "shape"), 300),
    "controller hangs or blocks": (misbehaving("hang", "block"), 300),
    "evaluating client killed": (client_killed, 300),
    "stepping client falls silent": (stepper_falls_silent, 300),
    "estop": (estop, 50),
}


def stops():
    for name, (strike, limit_ms) in FAULTS.items():
        yield Figure(f"fault to stop, worst of {TRIES}: {name}", worst_ms(strike), "ms", at_most=limit_ms)


def reconnection():
    for name, fault in {"plugged in again": "unplug 600", "answers again": "silence 600"}.items():
        yield Figure(f"robot {name}, until stopped and idle, worst of 20", reconnection_ms(fault), "ms", at_most=2000)


BENCHMARKS = (stops, reconnection)
