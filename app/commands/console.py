"""Messages and progress bars, which go to standard error."""

from collections.abc import Iterable

from rich.console import Console
from rich.progress import track

from zcor.models.progress import Item

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def progress_bar(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    if not console.is_terminal:
        console.print(f"{description}...")
        return items
    return track(items, description=description, total=total, console=console)
