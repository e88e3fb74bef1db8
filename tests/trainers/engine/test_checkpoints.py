import torch
from busdata_trainers.engine.checkpoints import Checkpoint

from busdata import BusdataError


def test_a_flipped_bit_in_a_checkpoint_is_named_or_harmless(tmp_path):
    path, tensors = tmp_path / "last.safetensors", {"a": torch.arange(6.0).view(2, 3).T, "b": torch.tensor(4)}
    Checkpoint(tensors, {"step": 12}).write(path)
    intact, named = path.read_bytes(), 0
    for at in range(len(intact)):
        path.write_bytes(intact[:at] + bytes([intact[at] ^ 1 << at % 8]) + intact[at + 1 :])
        try:
            found = Checkpoint.read(path)
        except BusdataError as error:
            named += "is damaged" in str(error)
        else:
            assert found.state == {"step": 12} and all(torch.equal(found.tensors[key], tensors[key]) for key in "ab")
    assert named > 0.9 * len(intact)
