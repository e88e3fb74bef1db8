"""A moving average of the student, which shares the student's frozen weights in memory and in a checkpoint."""

from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from busdata_trainers.text_guided.network import Network


class MeanTeacher(nn.Module):
    def __init__(self, student: Network) -> None:
        super().__init__()
        frozen = {name: weight for name, weight in student.named_parameters() if not weight.requires_grad}
        self.frozen = list(frozen)
        self.student = student
        self.teacher = deepcopy(student, {id(weight): weight for weight in frozen.values()}).requires_grad_(False)
        self.register_state_dict_post_hook(_drop_shared)  # type: ignore[no-untyped-call]
        self.register_load_state_dict_pre_hook(_restore_shared)  # type: ignore[no-untyped-call]

    @torch.no_grad()
    def follow(self, decay: float) -> None:
        """At a decay of 0 the teacher becomes the student."""
        pairs = zip(self.teacher.parameters(), self.student.parameters(), strict=True)
        averages, weights = zip(*((average, weight) for average, weight in pairs if weight.requires_grad), strict=True)
        torch._foreach_lerp_(averages, weights, 1 - decay)


def _drop_shared(pair: MeanTeacher, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for name in pair.frozen:
        del state[f"{prefix}teacher.{name}"]


def _restore_shared(pair: MeanTeacher, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for name in pair.frozen:
        state[f"{prefix}teacher.{name}"] = pair.student.get_parameter(name)
