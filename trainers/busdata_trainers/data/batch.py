"""What a model is given in a step."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor


@dataclass(frozen=True)
class Batch:
    """The `strong` samples, which have masks, come first. The others have only boxes. Either kind may be absent."""

    images: Tensor  # uint8 (samples, slices, size, size); the middle slice is the one to segment
    masks: Tensor  # uint8 (samples, 1, size, size), 0 or 1; all 0 for a sample with only boxes
    boxes: Tensor  # (samples, most boxes ≥ 1, 4): left, top, right, bottom as shares of the frame; padded with zeros
    organs: tuple[str | None, ...]
    strong: int

    def __len__(self) -> int:
        return len(self.organs)

    def to(self, device: torch.device) -> "Batch":
        """Without waiting for the device."""

        def moved(tensor: Tensor) -> Tensor:
            return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor

        return replace(self, images=moved(self.images), masks=moved(self.masks), boxes=moved(self.boxes))
