"""Images per second of the text-guided `paper` preset's shape, with random weights, beside a literal version.

    python -m benchmarks.text_guided_step [--batch N] [--steps N]

The literal one has transformers' BEiT and the same head, in the same precision. It augments in a DataLoader with
OpenCV, and runs CLIP's text encoder and a whole copy of the model, as teacher, on every sample.
"""

import argparse
import os
from copy import deepcopy
from dataclasses import asdict
from itertools import count

import cv2
import numpy as np
import torch
from busdata_trainers.data.batches import Batch
from busdata_trainers.engine.hardware import Hardware, open_hardware
from busdata_trainers.engine.trainer import Trainer
from busdata_trainers.learner import Progress
from busdata_trainers.text_guided import losses
from busdata_trainers.text_guided.backbone import USFM_SHAPE
from busdata_trainers.text_guided.learner import TextGuidedLearner
from busdata_trainers.text_guided.network import Network, Text
from busdata_trainers.text_guided.settings import paper
from torch import nn
from torch.utils.data import DataLoader, Dataset
from transformers import BeitConfig, BeitModel, CLIPTextConfig, CLIPTextModel

from benchmarks.timing import race

SIZE, BLOCKS, TOKENS, TEXT_WIDTH = 256, [10, 11, 12], 20, 512
STRONG_SHARE = 1 / 3  # in the paper's data
PROGRESS = Progress(100, 200)
FRAME = np.random.default_rng(0).integers(256, size=(SIZE, SIZE), dtype=np.uint8)
MASK = np.pad(np.ones((SIZE // 2, SIZE // 2), np.uint8), SIZE // 4)


def ours(hardware: Hardware, batch: int):
    text = {"width": TEXT_WIDTH, "prompts": {"breast": [""] * 10}, "lengths": {"breast": [TOKENS] * 10}}
    facts = {"backbone": {"shape": asdict(USFM_SHAPE), "blocks": BLOCKS}, "text_encoder": text}
    trainer, numbers = Trainer(TextGuidedLearner(paper().changed({"batch_size": batch}), facts), hardware), count()

    def step() -> None:
        number = next(numbers)
        images, masks = (torch.from_numpy(np.stack([one] * batch))[:, None] for one in (FRAME, MASK))
        boxes = torch.tensor([0.25, 0.25, 0.75, 0.75]).repeat(batch, 1, 1)
        trainer.step([Batch(images, masks, boxes, ("breast",) * batch, strong_in(number, batch))], PROGRESS, number)

    return step


def strong_in(step: int, batch: int) -> int:
    """It varies from step to step, as under shuffling."""
    return round(STRONG_SHARE * batch) + (step % 3 - 1) * (batch // 16)


class Augmented(Dataset):
    def __init__(self, batch: int) -> None:
        self.batch = batch

    def __len__(self) -> int:
        return 10**6

    def __getitem__(self, index: int):
        rng, weak = np.random.default_rng(index), index % self.batch >= strong_in(index // self.batch, self.batch)
        move = np.vstack([cv2.getRotationMatrix2D((SIZE / 2, SIZE / 2), rng.uniform(-15, 15), 1), [0, 0, 1]])
        move[2, :2] = rng.uniform(-0.1, 0.1, 2) / SIZE
        flips = tuple(np.flatnonzero(rng.random(2) < 0.5))
        clean, target = (cv2.warpPerspective(np.flip(one, flips).copy(), move, (SIZE, SIZE)) for one in (FRAME, MASK))
        seen = clean = self.channels(clean)
        if weak:
            noisy = clean[0] * rng.normal(1, 0.1, FRAME.shape) + rng.normal(0, 0.02, FRAME.shape)
            noisy = cv2.GaussianBlur(noisy, (9, 9), 1).clip(0, 1) ** rng.uniform(0.7, 1.5)
            seen = self.channels((255 * noisy).astype(np.uint8))
        return seen, clean, target[None].astype(np.float32), rng.integers(49_000, size=TOKENS), weak

    @staticmethod
    def channels(frame: np.ndarray) -> np.ndarray:
        low, high = np.percentile(frame, [2, 98])
        stretched = ((frame - low) / max(high - low, 1)).clip(0, 1)
        return np.stack([frame / 255, stretched, cv2.createCLAHE(2, (8, 8)).apply(frame) / 255], dtype=np.float32)


class Beit(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        config = BeitConfig(image_size=SIZE, use_shared_relative_position_bias=True, drop_path_rate=0.0)
        self.model = BeitModel(config, add_pooling_layer=False).requires_grad_(False)
        self.model.embeddings.patch_embeddings.requires_grad_(True)

    def forward(self, images):
        states = self.model(images, output_hidden_states=True).hidden_states
        return [states[block][:, 1:].unflatten(1, (SIZE // 16, -1)) for block in BLOCKS]


def literal(hardware: Hardware, batch: int):
    student = Network(paper(), USFM_SHAPE, [1, 1, 1], TEXT_WIDTH)
    student.backbone = Beit()
    teacher = deepcopy(student.to(hardware.device)).requires_grad_(False)
    clip = CLIPTextModel(CLIPTextConfig()).to(hardware.device).eval()
    trained = [weight for weight in student.parameters() if weight.requires_grad]
    optimiser = torch.optim.AdamW(trained, 1e-4, weight_decay=1e-4)
    workers = min(8, os.cpu_count() or 1) if hardware.cuda else 0
    loader = iter(DataLoader(Augmented(batch), batch, num_workers=workers, pin_memory=hardware.cuda))

    def step() -> None:
        seen, clean, targets, ids, weak = (one.to(hardware.device, non_blocking=True) for one in next(loader))
        with hardware.autocast():
            with torch.no_grad():
                text = Text(clip(input_ids=ids).last_hidden_state, ids >= 0)
                chances = teacher(clean, text).sigmoid()
            logits = student(seen, text)
        labels = losses.pseudo_labels(chances[weak], targets[weak] > 0)
        boxed = losses.confident_bce(logits[weak], *labels) + losses.projection(logits[weak], targets[weak]) / 2
        losses.total_loss(losses.dice_focal(logits[~weak], targets[~weak]), boxed, 0.3).backward()
        nn.utils.clip_grad_norm_(trained, 1)
        optimiser.step()
        optimiser.zero_grad()
        for average, weight in zip(teacher.parameters(), student.parameters(), strict=True):
            average.lerp_(weight.detach(), 0.005)

    return step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--batch", type=int, help="by default 64 on a GPU and 6 on a CPU")
    parser.add_argument("--steps", type=int, help="in each of three rounds; by default 30 on a GPU and 1 on a CPU")
    given = parser.parse_args()
    with open_hardware("auto", "auto") as hardware:
        batch, steps = given.batch or (64 if hardware.cuda else 6), given.steps or (30 if hardware.cuda else 1)

        def round_of(step):
            def run() -> None:
                for _ in range(steps):
                    step()
                hardware.synchronise()

            run()  # compiles and allocates
            return run

        seconds = race({build.__name__: round_of(build(hardware, batch)) for build in (literal, ours)}, rounds=3)
    print(f"{hardware.name}, {'bfloat16' if hardware.bfloat16 else 'float32'}, batches of {batch}:")
    for name, value in seconds.items():
        print(f"{name:8} {steps * batch / value:8.2f} images/s  {seconds['literal'] / value:.2f}× literal")


if __name__ == "__main__":
    main()
