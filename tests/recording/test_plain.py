"""The rules by which Foxglove and Lichtblick read a channel's JSON schema."""

import json

import msgspec
from mcap.reader import make_reader

from kheperad.api import Needs, Reading, Sample, Source
from kheperad.recording.files import Recording, recording_to
from kheperad.recording.index import Index
from kheperad.robots.hardware import Hardware
from kheperad.rpc.messages import Frame, Keyframe, State
from kheperad.rpc.scene import Light, Pose, Scene, Shape

TYPES = {"boolean": bool, "integer": int, "number": (int, float), "string": str, "array": list, "object": dict}
SAMPLE, ROBOT = Sample((1, 2), (0.5, 1.0), 0.01), Hardware("thymio").described(0.1)
FULL = Frame(
    tick=1,
    time=1.8e9,
    state=State.RUNNING,
    sensors={"proximity": (1, 2)},
    speeds_mm_s=(1.0, 2.0),
    reading=Reading(SAMPLE, others={"rangers": SAMPLE}),
    keyframe=Keyframe(Source("a", b"\xff"), 1, ROBOT, Needs(("floor",)), snapshot=b"\0"),
    telemetry={"spikes": {"n0": [1]}, "activations": [[0.5], []], "probes": {"a": {"output": 1.0}}},
    pose=Pose(1, 2, 3),
    scene=Scene(500, 600, 55, (Shape((1, 2, 3, 4)),), (Shape((1, 2), 9),), (Light(1, 2, 3),), (0, 0, 9, 0)),
)


def check_schema(schema):
    assert schema["type"] in TYPES and not {"$ref", "anyOf", "oneOf"} & set(schema)
    if schema["type"] == "array":
        assert schema["items"]["type"] != "array"
        check_schema(schema["items"])
    for field in schema["properties"].values() if schema["type"] == "object" else ():
        check_schema(field)


def check_value(value, schema):
    """An object that lists no properties has the controller's own names as keys."""
    assert isinstance(value, TYPES[schema["type"]]), (value, schema)
    for item in value if schema["type"] == "array" else ():
        check_value(item, schema["items"])
    for name in value if schema.get("properties") else ():
        check_value(value[name], schema["properties"][name])


def write(path, frames):
    with recording_to(path) as recorder:
        for frame in frames:
            recorder.add(msgspec.json.encode(frame))
    return Recording(path)


def test_every_field_has_a_plain_type_and_comes_back_the_same(tmp_path):
    frames = [FULL, Frame(2, 1.8e9, State.IDLE, keyframe=Keyframe(None, 1, ROBOT, Needs()))]
    assert list(write(tmp_path / "r.mcap", frames).frames()) == frames
    with (tmp_path / "r.mcap").open("rb") as file:
        first, second = make_reader(file).iter_messages()
    check_schema(schema := json.loads(first[0].data))
    for _, _, message in (first, second):
        check_value(json.loads(message.data), schema)


def test_the_index_finds_any_stretch_and_the_scene_that_held_there(tmp_path):
    scenes = {7: Scene(1, 1, 1), 33: Scene(2, 2, 2)}
    frames = [Frame(k, 1.8e9 + k / 10, State.IDLE if k < 40 else State.FAULT, scene=scenes.get(k)) for k in range(55)]
    index = Index(write(tmp_path / "r.mcap", frames))
    assert all(index.frames(first, 23) == frames[first : first + 23] for first in range(55))
    assert [index.scene_at(k) for k in (0, 32, 33)] == [scenes[7], scenes[7], scenes[33]]
    assert [(event.frame, event.state) for event in index.events] == [(0, "idle"), (40, "fault")]
