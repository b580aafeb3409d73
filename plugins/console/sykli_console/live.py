"""The running tasks, redrawn at the foot of a terminal."""

import threading
import time
from typing import TYPE_CHECKING, TextIO

from sykli_core import printable

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

#: A run that ends sooner never pays for importing rich.
_DELAY_SECONDS = 0.3
_ROWS = 12
_FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


class LiveStatus:
    def __init__(self, stream: TextIO, total: int):
        self._stream, self._total, self._finished = stream, total, 0
        self._running: dict[str, tuple[float, str]] = {}
        self._live: Live | None = None
        self._lock = threading.Lock()
        self._timer = threading.Timer(_DELAY_SECONDS, self._show)
        self._timer.daemon = True
        self._timer.start()

    def update(
        self, finished: int, *, started: str | None = None, why: str = "", ended: str = ""
    ) -> None:
        self._finished = finished
        self._running.pop(ended, None)
        if started is not None:
            self._running[started] = time.monotonic(), why

    def print(self, text: str) -> None:
        """Write finished lines above the status."""
        with self._lock:
            if self._live is None:
                self._stream.write(text)
                self._stream.flush()
            else:
                from rich.segment import Segment, Segments

                self._live.console.print(Segments([Segment(text)]), crop=False)

    def stop(self) -> None:
        self._timer.cancel()
        self._timer.join()
        if self._live:
            self._live.stop()

    def _show(self) -> None:
        from rich.console import Console
        from rich.live import Live

        with self._lock:
            self._live = Live(
                console=Console(file=self._stream),
                get_renderable=self._render,
                refresh_per_second=10,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start(refresh=True)

    def _render(self) -> "RenderableType":
        from rich.text import Text

        now, text = time.monotonic(), Text(no_wrap=True, overflow="ellipsis")
        frame = _FRAMES[int(now * 10) % len(_FRAMES)]
        for name, (since, why) in list(self._running.items())[:_ROWS]:
            text.append(f"{frame} ", "cyan").append(printable(name))
            text.append(f"  {now - since:.0f} s  {why}\n", "dim")
        return text.append(f"{self._finished} of {self._total} done", "dim")
