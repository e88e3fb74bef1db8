"""Scaled dot-product attention over (samples, heads, tokens, width)."""

from torch import Tensor
from torch.nn import functional


def attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None) -> Tensor:
    """The heads come back side by side. At these few keys, the CPU's fused kernel trains 2–4× slower in bfloat16."""
    if query.device.type != "cpu":
        return functional.scaled_dot_product_attention(query, key, value, bias).transpose(1, 2).flatten(2)
    scores: Tensor = (key * key.shape[-1] ** -0.5) @ query.mT  # the queries run along the fast axis
    if bias is not None:
        scores = scores + bias.mT.to(scores.dtype)
    return (value.mT @ scores.softmax(-2)).flatten(1, 2).mT.contiguous()
