"""Strict reading of the files and tables that users type."""

import functools
import math
import re
import tomllib
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import msgspec.inspect

from kheperad.api.errors import KheperaError, unknown

T = TypeVar("T")

MAX_FILE_BYTES = 8 * 2**20
MAX_TOML_BYTES = 2**20
MOST_DEPTH = 32
LARGEST_INTEGER = 2**64

_LONG_INTEGER = re.compile(r"[0-9_]{640}")
"""Python may refuse to read one from this length on."""


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise KheperaError(f"{path}: {error.strerror}.") from error
    if len(data) > limit:
        raise KheperaError(f"{path}: larger than the limit of {limit // 2**20} MiB.")
    return data


def read_toml(path: Path) -> dict[str, Any]:
    try:
        text = "\n".join(read_bytes(path, MAX_TOML_BYTES).decode("utf-8-sig").splitlines())
        return _checked(tomllib.loads(text), f"{path}: ")
    except UnicodeDecodeError as error:
        raise KheperaError(f"{path}: byte {error.start} is not UTF-8. Save the file as UTF-8.") from error
    except RecursionError as error:
        raise KheperaError(f"{path}: nested too deeply.") from error
    except tomllib.TOMLDecodeError as error:
        raise KheperaError(f"{path}: not valid TOML: {error}. {_syntax_hint(text, str(error))}") from error
    except ValueError as error:  # tomllib lets this one through, and without a place
        line = next((n for n, words in enumerate(text.split("\n"), 1) if _LONG_INTEGER.search(words)), 1)
        raise KheperaError(f"{path}, line {line}: a number has far too many digits.") from error


def _syntax_hint(text: str, complaint: str) -> str:
    """A pasted no-break space or curly quote looks right on the screen, so it is named."""
    if place := re.search(r"line (\d+), column (\d+)", complaint):
        found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
        if not found.isascii():
            return f"There is a {unicodedata.name(found, ascii(found)).lower()}: type the plain character."
    return "Text needs straight quotes, and decimals a point."


def _checked(value: T, where: str, path: str = "", depth: int = 0) -> T:
    """Refuses what TOML can say, but no setting can be."""
    if depth > MOST_DEPTH:
        raise KheperaError(f"{where}`{path[:40]}...` is nested too deeply.")
    if isinstance(value, int) and abs(value) >= LARGEST_INTEGER:
        raise KheperaError(f"{where}`{path}` has far too many digits.")
    if isinstance(value, dict):
        for key, item in value.items():
            _checked(item, where, f"{path}.{key}" if path else key, depth + 1)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            _checked(item, where, f"{path}[{index}]", depth + 1)
    return value


def assignments(texts: list[str]) -> dict[str, Any]:
    """Tables from command-line words such as `search.population=100`."""
    tables: dict[str, Any] = {}
    for key, value in map(_key_and_value, texts):
        tables = merged(tables, nested(key, _parsed(key, value)))
    return tables


def choices(texts: list[str]) -> dict[str, list[Any]]:
    """From words such as `search.mutation=0.01,0.05`."""
    found: dict[str, list[Any]] = {}
    for key, text in map(_key_and_value, texts):
        values = _parsed(key, f"[{text}]")
        if not isinstance(values, list):
            values = [_parsed(key, word) for word in text.split(",")]
        if not values:
            raise KheperaError(f"{key}: expected one value or more.")
        found[key] = found.get(key, []) + values
    return found


def _key_and_value(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise KheperaError(f"{text!r}: expected KEY=VALUE.")
    if key.count(".") > MOST_DEPTH:
        raise KheperaError(f"`{key[:40]}...` is nested too deeply.")
    return key.strip(), value.strip()


def _parsed(key: str, value: str) -> Any:
    """Bare words are text."""
    try:
        return _checked(tomllib.loads(f"value = {value}")["value"], "", key)
    except (tomllib.TOMLDecodeError, RecursionError):
        return value.strip()
    except ValueError as error:
        raise KheperaError(f"`{key}` has far too many digits.") from error


def nested(dotted_key: str, value: Any) -> dict[str, Any]:
    key, _, rest = dotted_key.partition(".")
    return {key: nested(rest, value) if rest else value}


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = merged(result[key], value) if both_tables else value
    return result


_type_info: Any = functools.lru_cache(128)(msgspec.inspect.type_info)


def convert(table: Mapping[str, Any], kind: type[T], where: str) -> T:
    """Check `table` against the msgspec Struct `kind`. An unknown key is an error that names the nearest."""
    try:
        _check_keys(table, _type_info(kind), "")
        return msgspec.convert(table, kind)
    except (msgspec.ValidationError, KheperaError) as error:
        raise KheperaError(f"{where}: {str(error).replace('`$.', '`').replace(' - at ', ' at ')}") from error


def refuse_unknown_keys(tables: Mapping[str, Any], known: Iterable[str], where: str) -> None:
    """For tables of which only some are converted."""
    known = list(known)
    for key in tables:
        if key not in known:
            raise KheperaError(f"{where}: {unknown('table', key, known)}")


def _check_keys(value: Any, kind: msgspec.inspect.Type, path: str) -> None:
    if isinstance(value, float) and not math.isfinite(value):
        raise KheperaError(f"`{path.rstrip('.')}` must be a finite number.")
    if isinstance(kind, msgspec.inspect.UnionType):
        for member in kind.types:
            _check_keys(value, member, path)
    elif isinstance(kind, msgspec.inspect.CollectionType) and isinstance(value, list | tuple):
        for index, item in enumerate(value):
            _check_keys(item, kind.item_type, f"{path.rstrip('.')}[{index}].")
    elif isinstance(kind, msgspec.inspect.StructType) and isinstance(value, Mapping):
        fields = {field.encode_name: field.type for field in kind.fields}
        for key, item in value.items():
            if key not in fields:
                raise KheperaError(unknown("key", path + key, (path + name for name in fields)))
            _check_keys(item, fields[key], f"{path}{key}.")
