"""Reads a loop file, and lists everything that is wrong with it at once."""

import datetime
import math
import tomllib
from typing import Any, TypeVar, get_args

import msgspec

from sykli_core import SykliError, read_bytes, suggest

from ..model import clock
from ..model.loop import Loop, Probe, Table

T = TypeVar("T", bound=Table)
SIZE_LIMIT = 1 << 20
_TIMES = ("at", "deadline", "review_horizon")
_DURATIONS = (
    *("duration", "elapsed", "interval", "timeout", "measurement_window"),
    *("cadence", "min_cadence", "max_cadence", "feedback_latency", "human_latency"),
)


def read_loop(path: str) -> tuple[Loop, list[str]]:
    """A loop of the valid fields, and what is wrong with the other fields."""
    data = read_bytes(path, "loop", SIZE_LIMIT)
    try:
        document = tomllib.loads(data.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        message = f"the loop file {path} is not valid TOML: {error}"
        raise SykliError("invalid-loop", message, "correct it, and save it as UTF-8") from None
    faults: list[str] = []
    return _table(document, Loop, "", faults), faults


def _table(table: dict[str, Any], model: type[T], place: str, faults: list[str]) -> T:
    types = {field.name: field.type for field in msgspec.structs.fields(model)}
    values = {}
    for name, value in table.items():
        if name not in types:
            faults.append(f"{place}{name}: unknown field; {suggest(name, types)}")
            continue
        try:
            plain = _prepared(value, types[name], f"{place}{name}", faults)
            values[name] = _checked(name, msgspec.convert(plain, types[name]))
        except (msgspec.ValidationError, SykliError, ValueError) as error:
            choices = ", ".join(each for each in _leaves(types[name]) if isinstance(each, str))
            remedy = f"; write one of {choices}" if choices else ""
            faults.append(f"{place}{name}: {error}{remedy}")
    return model(**values)


def _leaves(annotation: object) -> list[object]:
    """The classes and literal values that a type is made of."""
    return [leaf for each in get_args(annotation) for leaf in _leaves(each)] or [annotation]


def _prepared(value: Any, annotation: object, place: str, faults: list[str]) -> Any:
    """`value` with its inner tables read, and its shorthands written out."""
    model = next((each for each in Table.__subclasses__() if each in _leaves(annotation)), None)
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, str) and annotation == tuple[str, ...]:
        return [value]
    if model is Probe and isinstance(value, dict):
        probes = {n: each if isinstance(each, dict) else {"run": each} for n, each in value.items()}
        return {n: _table(each, Probe, f"{place}.{n}.", faults) for n, each in probes.items()}
    if model and isinstance(value, dict):
        return _table(value, model, f"{place}.", faults)
    if model and isinstance(value, list) and all(isinstance(each, dict) for each in value):
        return [_table(each, model, f"{place} {n}: ", faults) for n, each in enumerate(value, 1)]
    return value


def _checked(name: str, value: Any) -> Any:
    texts = value if isinstance(value, tuple) else (value,)
    if any(isinstance(text, str) and "\0" in text for text in texts):
        raise ValueError("holds a NUL character")
    if isinstance(value, tuple) and "" in value:
        raise ValueError("holds an empty entry")
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError("must be a finite number")
    if name in _TIMES:
        clock.moment(value, 0)
    elif name in _DURATIONS and isinstance(value, str | float):
        clock.seconds(value)
    return value.strip() if isinstance(value, str) else value
