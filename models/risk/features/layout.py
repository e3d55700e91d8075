"""Naming a group's features where they are computed, so that a kernel writes to named columns."""

from zcor.models.icd.categories import CATEGORIES

CATEGORY_COUNT = len(CATEGORIES)


class Layout:
    """Each method appends features and returns the column of the first."""

    def __init__(self) -> None:
        self.names: list[str] = []

    def one(self, name: str) -> int:
        self.names.append(name)
        return len(self.names) - 1

    def several(self, name: str, parts: tuple[str, ...]) -> int:
        self.names.extend(f"{name}.{part}" for part in parts)
        return len(self.names) - len(parts)

    def per_category(self, name: str) -> int:
        return self.several(name, tuple(CATEGORIES))
