"""What a model must offer to the engine."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, ClassVar, Generic, TypeVar

import pandas as pd
from torch import Tensor, nn

from busdata.errors import BusdataError
from busdata.priors.rectangle import Rectangle
from busdata_trainers.data.batches import Batch
from busdata_trainers.settings import Settings

ModelSettings = TypeVar("ModelSettings", bound=Settings)
Facts = dict[str, Any]  # JSON

MODELS = {"ratnet": "ratnet.learner:RatNetLearner", "text-guided": "text_guided.learner:TextGuidedLearner"}


@dataclass(frozen=True)
class Regions:
    """A prior's two rectangles, with the threshold that gave the second."""

    threshold: float
    suspicious: Rectangle
    high_probability: Rectangle


@dataclass(frozen=True)
class Study:
    """What a model may learn of its data before it is built."""

    rows: pd.DataFrame  # the samples that train and validate, with their `part`
    regions: Callable[[float | None], Regions]  # the training part's prior at a threshold, or at its own
    shared: Facts = field(default_factory=dict)  # one dict for all folds, to keep what is slow to find and the same


@dataclass(frozen=True)
class Progress:
    epoch: int  # from 0
    epochs: int


class Learner(nn.Module, ABC, Generic[ModelSettings]):
    """A network with its loss. All that it must remember is in its state dict.

    It draws random numbers from torch's global generator, which the engine seeds for each forward pass.
    """

    presets: ClassVar[Mapping[str, Callable[[], Settings]]]
    slices: ClassVar[int]  # adjacent ones in a sample: 1 or 3

    def __init__(self, settings: ModelSettings, facts: Facts) -> None:
        """Build it from these two alone, with no file and no download, so that a run folder is enough to predict."""
        super().__init__()
        self.settings = settings
        self.facts = facts

    @classmethod
    def choose(cls, settings: ModelSettings, rows: pd.DataFrame) -> pd.DataFrame:
        """Choose which of the annotated train and val `rows` it uses. It may turn a `supervision` from mask to box."""
        return rows[rows["supervision"] == "mask"]

    @classmethod
    @abstractmethod
    def describe(cls, settings: ModelSettings, study: Study) -> Facts:
        """Gather what it needs beside its settings, for the run to record: a prior, or pretrained weights' origin."""

    def initialise(self) -> None:
        """Load what is pretrained. Only a new run calls this."""

    @abstractmethod
    def forward(self, batch: Batch, progress: Progress) -> dict[str, Tensor]:
        """Augment, and give `loss`, a mean over all the batch's samples, with any terms worth a curve.

        The engine calls it under autocast. The keys never change, and `loss` reaches every trainable parameter.
        """

    @abstractmethod
    def logits(self, images: Tensor, organs: Sequence[str | None]) -> Tensor:
        """Predict (samples, 1, size, size) for a batch's `images`, with no randomness."""

    def parameter_count(self) -> int:
        """Count the parameters of the model that predicts."""
        return sum(parameter.numel() for parameter in self.parameters())

    def networks(self) -> list[nn.Module]:
        """The parts that are worth compiling."""
        return list(self.children())

    def learning_rates(self) -> list[tuple[list[nn.Parameter], float]]:
        """The trainable parameters in groups, each with its highest rate."""
        trainable = [parameter for parameter in self.parameters() if parameter.requires_grad]
        return [(trainable, self.settings.learning_rate)]

    def after_step(self, progress: Progress) -> None:
        """Called once the optimiser has stepped."""


def learner_of(model: str) -> type[Learner[Any]]:
    """Import the learner of the model with this name."""
    if model not in MODELS:
        raise BusdataError(f"There is no model '{model}'. Choose from {', '.join(MODELS)}.")
    module_name, class_name = MODELS[model].split(":")
    module = import_module(f"busdata_trainers.{module_name}")
    learner: type[Learner[Any]] = getattr(module, class_name)
    return learner
