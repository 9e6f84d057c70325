"""A frame as it is stored. Viewers such as Foxglove know no null, no union and no array of arrays.

So a sample's three parts get names, an array within an array is wrapped in an object, and nulls are left out.
"""

from collections.abc import Callable, Collection
from typing import Any

import msgspec
from msgspec import Raw, Struct, inspect

from kheperad.api import Sample, installed
from kheperad.rpc.messages import Frame

Json = dict[str, Any]
WRAPPED = "values"

_fields = msgspec.json.Decoder(dict[str, Raw]).decode
_decode, _encode = msgspec.json.decode, msgspec.json.encode
_SCALARS = {inspect.BoolType: "boolean", inspect.IntType: "integer", inspect.FloatType: "number"}


class _Telemetry(Struct):
    """What the page draws. Names of neurons and probes differ from one controller to the next."""

    spikes: dict[str, list[int]]
    updates: int
    activations: list[list[float]]
    motor_labels: dict[str, str]
    probes: dict[str, dict[str, float]]
    task_inputs: dict[str, float]


def _object(properties: Json) -> Json:
    return {"type": "object", "properties": properties}


def _schema_of(kind: inspect.Type) -> Json:
    match kind:
        case inspect.UnionType(types=types):
            (only,) = (each for each in types if not isinstance(each, inspect.NoneType))
            return _schema_of(only)
        case inspect.StructType(fields=fields):
            return _object({field.name: _schema_of(field.type) for field in fields})
        case inspect.DictType():
            return _object({})
        case inspect.CollectionType(item_type=item) | inspect.TupleType(item_types=(item, *_)):
            items = _schema_of(item)
            return {"type": "array", "items": _object({WRAPPED: items}) if items["type"] == "array" else items}
        case inspect.BytesType():
            return {"type": "string", "contentEncoding": "base64"}
        case inspect.StrType() | inspect.EnumType():
            return {"type": "string"}
    return {"type": _SCALARS[type(kind)]}


def schema() -> Json:
    sensors, sample, raw = installed.names("sensor"), *map(_schema_of, inspect.multi_type_info([Sample, list[int]]))
    frame = _schema_of(inspect.type_info(Frame))
    fields = frame["properties"]
    fields["sensors"] = _object(dict.fromkeys(sensors, raw))
    fields["telemetry"] = _schema_of(inspect.type_info(_Telemetry))
    reading = fields["reading"]["properties"]
    reading["others"] = _object({name: sample for name in sensors if name not in reading})
    return frame


def _each_sample(reading: Json, change: Callable[[Any], Any]) -> Json:
    return {name: _each_sample(each, change) if name == "others" else change(each) for name, each in reading.items()}


def _named(sample: list[Any]) -> Json:
    return dict(zip(Sample.__struct_fields__, sample, strict=False))


def _unnamed(sample: Any) -> Any:
    return [*sample.values()] if isinstance(sample, dict) else sample


def _wrap(owner: Json, name: str) -> None:
    if name in owner:
        owner[name] = [{WRAPPED: row} for row in owner[name]]


def _unwrap(owner: Json, name: str) -> None:
    if name in owner:
        owner[name] = [row[WRAPPED] if isinstance(row, dict) else row for row in owner[name]]


def _without_nulls(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def stored(frame: bytes) -> bytes:
    """From the control socket's JSON."""
    fields: Json = _fields(frame)
    if "reading" in fields:
        fields["reading"] = _each_sample(_decode(fields["reading"]), _named)
    if b'"activations"' in frame and "telemetry" in fields:
        fields["telemetry"] = _decode(fields["telemetry"])
        _wrap(fields["telemetry"], "activations")
    if "keyframe" in fields:
        keyframe = fields["keyframe"] = _without_nulls(_decode(fields["keyframe"]))
        keyframe["robot"] = _without_nulls(keyframe["robot"])
        _wrap(keyframe["robot"], "floor_mm")
    return _encode(fields)


def restored(message: bytes, wanted: Collection[str]) -> bytes:
    """The control socket's JSON again, at least in the `wanted` fields. A message of format 1 is that already."""
    reading = "reading" in wanted and b'"raw":' in message
    activations = "telemetry" in wanted and b'"activations":[{' in message
    keyframe = "keyframe" in wanted and b'"keyframe":' in message
    if not (reading or activations or keyframe):
        return message
    fields: Json = _fields(message)
    if reading and "reading" in fields:
        fields["reading"] = _each_sample(_decode(fields["reading"]), _unnamed)
    if activations and "telemetry" in fields:
        fields["telemetry"] = _decode(fields["telemetry"])
        _unwrap(fields["telemetry"], "activations")
    if keyframe and "keyframe" in fields:
        fields["keyframe"] = {"source": None} | _decode(fields["keyframe"])
        _unwrap(fields["keyframe"]["robot"], "floor_mm")
    return _encode(fields)
