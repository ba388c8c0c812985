"""A list that stays short however much is added to it."""


class Thinned[Item]:
    """Keeps at most `most` of the items, evenly spaced. When it is full, it drops every other one."""

    def __init__(self, most: int) -> None:
        self.items: list[Item] = []
        self._most, self._added, self._stride = most, 0, 1

    def add(self, item: Item) -> None:
        if self._added % self._stride == 0:
            self.items.append(item)
        self._added += 1
        if len(self.items) > self._most:
            self.items, self._stride = self.items[::2], 2 * self._stride
