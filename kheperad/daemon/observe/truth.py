"""Adds a virtual robot's true pose and scene to the frames. A real robot is asked nothing."""

import contextlib
import os
import socket
from pathlib import Path

import msgspec
from msgspec.structs import replace

from kheperad.link.ports import Port
from kheperad.link.route import PSEUDO_TERMINALS, Route, peer_user
from kheperad.rpc.messages import Frame
from kheperad.rpc.scene import MOST_BYTES, Pose, Scene, Truth, truth_address

SCENE_EVERY = 50
"""Ticks, so that any stretch of frames has it."""
MOST_PACKETS = 500
"""In one tick. More than the socket holds."""


class TruthListener:
    def __init__(self, port: Port) -> None:
        self._port, self._decode = port, msgspec.json.Decoder(Truth).decode
        self._buffer = memoryview(bytearray(MOST_BYTES))
        self._route: Route | None = None
        self._socket: socket.socket | None = None
        self._pose: Pose | None = None
        self._scene: Scene | None = None
        self._scene_due = self._greeted = 0

    def added_to(self, frame: Frame, arrivals: int) -> Frame:
        """`arrivals` counts the watchers so far. Each new one gets the scene at once."""
        if self._route is not self._port.route:  # the port has been opened anew
            self._route = self._port.route
            self._connect()
        self._drain()
        if self._pose is None:
            return frame
        if frame.tick < self._scene_due and arrivals == self._greeted:
            return replace(frame, pose=self._pose)
        self._scene_due, self._greeted = frame.tick + SCENE_EVERY, arrivals
        return replace(frame, pose=self._pose, scene=self._scene)

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = self._pose = self._scene = None

    def _connect(self) -> None:
        self.close()
        if self._route and (device := os.path.realpath(self._route.port)).startswith(PSEUDO_TERMINALS):
            with contextlib.suppress(OSError):
                self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK)
                self._socket.connect(truth_address(device))
                if peer_user(self._socket) == Path(device).stat().st_uid:  # anyone may take an abstract name
                    return
            self.close()

    def _drain(self) -> None:
        try:
            for _ in range(MOST_PACKETS if self._socket else 0):
                assert self._socket
                truth = self._decode(self._buffer[: self._socket.recv_into(self._buffer)])
                self._pose = truth.pose
                if truth.scene:
                    self._scene, self._scene_due = truth.scene, 0
        except BlockingIOError:
            pass
        except (OSError, msgspec.DecodeError):  # its end is an empty packet
            self.close()
