"""`sykli govern`."""

import click

from . import moves, owner, reading


@click.group()
def govern() -> None:
    """Repeat work until the checks verify, and stop it when it stalls.

    \b
      sykli govern run --until test -- ./fix.sh

    LOOP is a loop file, or the name of a loop that has been started. It can be left out while
    there is only one.
    """


for command in (
    *(moves.run, moves.wake, moves.ask, moves.report, moves.stop_hook),
    *(reading.init, reading.size, reading.status, reading.log),
    *(owner.answer, owner.accept, owner.pause, owner.resume, owner.retire),
):
    govern.add_command(command)
