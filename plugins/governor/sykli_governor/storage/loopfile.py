"""Reads a loop file, and lists everything that is wrong with it at once."""

import datetime
import math
import tomllib
from typing import Any, Literal, TypeVar, get_args, get_origin

import msgspec

from sykli_core import SykliError, read_bytes, suggest

from ..model import clock
from ..model.loop import (
    Budget,
    Envelope,
    EventWindow,
    Loop,
    Metric,
    Probe,
    Retirement,
    Strategy,
    Table,
    WakeSource,
    Workstream,
)

T = TypeVar("T", bound=Table)
SIZE_LIMIT = 1 << 20
_TABLES: dict[str, type[Table]] = {
    "budget": Budget,
    "measurement_window": EventWindow,
    "progress_metric": Metric,
    "retirement": Retirement,
    "strategy": Strategy,
    "strategy_envelope": Envelope,
    "wait": WakeSource,
    "workstreams": Workstream,
}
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
            plain = _prepared(name, value, f"{place}{name}", faults)
            # One name may stand for a list of one.
            is_single = isinstance(plain, str) and types[name] == tuple[str, ...]
            values[name] = _checked(
                name, msgspec.convert([plain] if is_single else plain, types[name])
            )
        except (msgspec.ValidationError, SykliError, ValueError) as error:
            choices = ", ".join(_choices(types[name]))
            faults.append(
                f"{place}{name}: {error}" + (f"; write one of {choices}" if choices else "")
            )
    return model(**values)


def _choices(annotation: object) -> list[str]:
    inner = get_args(annotation)
    if get_origin(annotation) is Literal:
        return list(inner)
    return [choice for each in inner for choice in _choices(each)]


def _prepared(name: str, value: Any, place: str, faults: list[str]) -> Any:
    if isinstance(value, datetime.date):
        return value.isoformat()
    if name == "requires" and isinstance(value, dict):
        probes = {
            key: each if isinstance(each, dict) else {"run": each} for key, each in value.items()
        }
        return {key: _table(each, Probe, f"{place}.{key}.", faults) for key, each in probes.items()}
    if name in _TABLES and isinstance(value, dict):
        return _table(value, _TABLES[name], f"{place}.", faults)
    if name in _TABLES and isinstance(value, list):
        return [
            _table(each, _TABLES[name], f"{place} {n}: ", faults)
            if isinstance(each, dict)
            else each
            for n, each in enumerate(value, 1)
        ]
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
