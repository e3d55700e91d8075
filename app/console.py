"""Messages and progress bars, which go to standard error."""

import logging
from collections.abc import Iterable

from rich.console import Console
from rich.progress import track

from zcor.models.progress import Item

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

log = logging.getLogger("zcor.library")
"""What a user must not miss is a warning, which Python shows unless told otherwise. The command shows all."""


def progress_bar(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    if console.is_terminal:
        return track(items, description=description, total=total, console=console)
    log.info("%s...", description)
    return items
