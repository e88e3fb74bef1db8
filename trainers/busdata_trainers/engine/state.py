"""How far a run has come. With the tensors, it is all that the run needs to go on."""

from dataclasses import dataclass, field


@dataclass
class State:
    step: int = 0  # steps taken
    seconds: float = 0
    sums: dict[str, float] = field(default_factory=dict)  # of the loss terms, over this epoch so far
    history: list[dict[str, float]] = field(default_factory=list)  # a row for each finished epoch

    @property
    def scores(self) -> list[float]:
        return [row["val_dice"] for row in self.history if "val_dice" in row]

    @property
    def best(self) -> dict[str, float]:
        """The latest epoch with the highest validation Dice."""
        return max(reversed(self.history), key=lambda row: row.get("val_dice", -1))
