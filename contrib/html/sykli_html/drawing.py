"""Where each task goes in the graph and on the timeline."""

from collections.abc import Mapping
from statistics import fmean
from typing import NamedTuple

from sykli_core import Graph, Receipt, TaskRecord, printable

#: In pixels. A box is as wide as the longest name in its column, within limits.
_CHARACTER, _PADDING, _ROW, _BOX_HEIGHT, _GAP = 7.4, 36, 36, 26, 48
_LONGEST_NAME = 32


class Box(NamedTuple):
    record: TaskRecord
    x: int
    y: int
    width: int
    height: int = _BOX_HEIGHT


class Drawing(NamedTuple):
    boxes: list[Box]
    #: SVG path data, from each task to one that is after it.
    edges: list[str]
    width: int
    height: int


class Bar(NamedTuple):
    record: TaskRecord
    #: Percentages of the run's time.
    left: float
    width: float


def draw_graph(graph: Graph, records: Mapping[str, TaskRecord]) -> Drawing:
    """Columns from left to right, each task to the right of all that it needs."""
    boxes: dict[str, Box] = {}

    def height_of_needs(name: str) -> float:
        return fmean([boxes[each].y for each in graph.tasks[name].after] or [0])

    x = 0
    for column in _columns(graph, records):
        longest = min(max(len(printable(name)) for name in column), _LONGEST_NAME)
        width = round(longest * _CHARACTER) + _PADDING
        # Keeping a task near what it needs spares most crossings.
        for row, name in enumerate(sorted(column, key=height_of_needs)):
            boxes[name] = Box(records[name], x, row * _ROW, width)
        x += width + _GAP
    edges = [_edge(boxes[each], boxes[name]) for name in boxes for each in graph.tasks[name].after]
    height = max((box.y + _ROW for box in boxes.values()), default=0)
    return Drawing(list(boxes.values()), edges, max(x - _GAP, 0), height)


def draw_timeline(receipt: Receipt) -> list[Bar]:
    """The tasks that executed, in the order that they started."""
    whole, bars = max(receipt.duration_ms, 1), []
    for record in receipt.tasks:
        # A hit's start is that of the run that it came from.
        if record.source == "task" and record.started_at_ms:
            left = min(max(record.started_at_ms - receipt.started_at_ms, 0) / whole, 1)
            bars.append(Bar(record, 100 * left, 100 * min(record.duration_ms / whole, 1 - left)))
    return sorted(bars, key=lambda bar: bar.left)


def _columns(graph: Graph, records: Mapping[str, TaskRecord]) -> list[list[str]]:
    depths: dict[str, int] = {}
    columns: dict[int, list[str]] = {}
    for name in filter(records.__contains__, graph.order):
        depths[name] = max((depths[each] + 1 for each in graph.tasks[name].after), default=0)
        columns.setdefault(depths[name], []).append(name)
    return list(columns.values())


def _edge(start: Box, end: Box) -> str:
    left, right, bend = start.x + start.width, end.x, _GAP // 2
    top, bottom = start.y + start.height // 2, end.y + end.height // 2
    path = f"M{left} {top}"
    if right - left > _GAP:
        # It crosses other columns between two rows, so that it seems to touch none of their tasks.
        lane = top + _ROW // 2
        path += f"C{left + bend} {top} {left + bend} {lane} {left + _GAP} {lane}H{right - _GAP}"
        top = lane
    return f"{path}C{right - bend} {top} {right - bend} {bottom} {right} {bottom}"
