"""A checkpoint's tensors, each of which must be claimed once."""

from collections.abc import Iterable, Mapping

from torch import Tensor

from busdata.errors import BusdataError


class Stock:
    def __init__(self, tensors: Mapping[str, Tensor], source: str) -> None:
        self.tensors, self.source = dict(tensors), source

    def take(self, name: str) -> Tensor:
        if name not in self.tensors:
            raise self.refusal(f"lacks the tensor {name}")
        return self.tensors.pop(name)

    def layer(self, theirs: str, ours: str) -> dict[str, Tensor]:
        return {f"{ours}.{part}": self.take(f"{theirs}.{part}") for part in ("weight", "bias")}

    def close(self, unused: Iterable[str]) -> None:
        if stray := sorted(self.tensors.keys() - set(unused)):
            raise self.refusal(f"has the unknown tensor {stray[0]}")

    def refusal(self, fault: str) -> BusdataError:
        return BusdataError(f"The backbone {self.source} {fault}. Download it again, or name another.")
