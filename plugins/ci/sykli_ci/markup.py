"""Pieces of a job summary.

Each piece is one block of HTML without a blank line. Markdown is not read inside such a block, so
escaping for HTML is all that it takes to keep a name or a log as text.
"""

import html
from collections.abc import Sequence

from sykli_core import printable

# With these a summary stays under GitHub's 1 MiB, even if every character needs escaping.
_ROWS = 200
_CELL_CHARACTERS = 200


def paragraph(text: str, tag: str = "p") -> str:
    return f"<{tag}>{_line(text, 1000)}</{tag}>\n\n"


def table(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [_row("th", titles), *(_row("td", row) for row in rows[:_ROWS])]
    rest = paragraph(f"and {len(rows) - _ROWS} more") if len(rows) > _ROWS else ""
    return "<table>\n" + "".join(lines) + "</table>\n\n" + rest


def folded(title: str, text: str) -> str:
    body = "&#10;".join(html.escape(line) for line in text.splitlines())
    return f"<details open><summary>{_line(title)}</summary><pre>{body}</pre></details>\n\n"


def _row(tag: str, cells: Sequence[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{_line(cell)}</{tag}>' for cell in cells)}</tr>\n"


def _line(text: str, limit: int = _CELL_CHARACTERS) -> str:
    line = printable(text)
    return html.escape(line if len(line) <= limit else f"{line[:limit]}…")
