"""A BERT-style prefix transformer, in two halves.

The prefix (objects, OCR tokens) never attends to the caption, so `encode` runs once per image.
`decode` then takes a whole caption in training, or one word at a time with the `Past` that its
last call returned.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmf_textcap.networks.config import TransformerConfig
from mmf_textcap.networks.linear import Linear
from mmf_textcap.networks.packing import Packing, padding_bias

LAYER_NORM_EPS = 1e-12
Past = list[Tensor]  # per layer, the caption's keys and values so far: (B, 2, H, T, d / H)


@dataclass(frozen=True)
class Prefix:
    keys_values: list[Tensor]  # per layer (B, 2, H, S, d / H)
    bias: Tensor  # (B, 1, 1, S)


class Layer(nn.Module):
    """A post-LayerNorm block. `x` is packed; only attention works on padded tensors."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        size = config.hidden_size
        self.heads, self.head_size = config.heads, size // config.heads
        self.query = Linear(size, size)
        self.key_value = Linear(size, 2 * size)
        self.attention_output = Linear(size, size)
        self.attention_norm = nn.LayerNorm(size, LAYER_NORM_EPS)
        self.expand = Linear(size, config.feed_forward_size)
        self.contract = Linear(config.feed_forward_size, size)
        self.output_norm = nn.LayerNorm(size, LAYER_NORM_EPS)
        self.dropout = nn.Dropout(config.dropout)

    def keys_values(self, x: Tensor, packing: Packing) -> Tensor:
        """(sum S, d) -> (B, 2, H, S, d / H)"""
        padded = packing.pad(self.key_value(x)).unflatten(-1, (2, self.heads, self.head_size))
        # In memory all keys come before all values, so that each is one batch of matrices.
        return padded.permute(2, 0, 3, 1, 4).contiguous().transpose(0, 1)

    def attend_to_prefix(self, x: Tensor, packing: Packing, prefix: Tensor, bias: Tensor) -> Tensor:
        dropout = self.dropout.p if self.training else 0.0
        context = F.scaled_dot_product_attention(
            self._queries(x, packing), prefix[:, 0], prefix[:, 1], bias, dropout
        )
        return self._mix(x, packing, context)

    def attend_to_both(
        self, x: Tensor, packing: Packing, prefix: Tensor, caption: Tensor, bias: Tensor
    ) -> Tensor:
        """One softmax over prefix and caption, without joining (and so copying) their keys."""
        queries = self._queries(x, packing) * self.head_size**-0.5
        scores = torch.cat([queries @ prefix[:, 0].mT, queries @ caption[:, 0].mT], -1)
        weights = self.dropout((scores + bias).softmax(-1))
        on_prefix, on_caption = weights.split([prefix.size(3), caption.size(3)], -1)
        return self._mix(x, packing, on_prefix @ prefix[:, 1] + on_caption @ caption[:, 1])

    def _queries(self, x: Tensor, packing: Packing) -> Tensor:
        padded = packing.pad(self.query(x))
        return padded.unflatten(-1, (self.heads, self.head_size)).transpose(1, 2)

    def _mix(self, x: Tensor, packing: Packing, context: Tensor) -> Tensor:
        context = packing.pack(context.transpose(1, 2).flatten(2))
        x = self.attention_norm(x + self.dropout(self.attention_output(context)))
        return self.output_norm(x + self.dropout(self.contract(F.gelu(self.expand(x)))))


class PrefixTransformer(nn.Module):
    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Layer(config) for _ in range(config.layers))
        initialise_like_bert(self, config.hidden_size)

    def _layers(self) -> list[Layer]:
        return [layer for layer in self.layers if isinstance(layer, Layer)]

    def encode(self, inputs: Tensor, mask: Tensor, outputs_from: int = 0) -> tuple[Tensor, Prefix]:
        """Run the prefix, (B, S, d) with mask (B, S).

        Returns the outputs of positions `outputs_from` onwards; the last layer skips the others.
        """
        packing = Packing(mask)
        prefix = Prefix([], padding_bias(mask, inputs.dtype)[:, None, None])
        x = packing.pack(inputs)
        for layer in self._layers():
            prefix.keys_values.append(layer.keys_values(x, packing))
            if layer is self.layers[-1] and outputs_from:
                padded, packing = packing.pad(x), Packing(mask[:, outputs_from:])
                x = packing.pack(padded[:, outputs_from:])
            if len(x):
                x = layer.attend_to_prefix(x, packing, prefix.keys_values[-1], prefix.bias)
        return packing.pad(x), prefix

    def decode(
        self, x: Tensor, packing: Packing, prefix: Prefix, past: Past
    ) -> tuple[Tensor, Past]:
        """Run caption steps (sum T, d) that follow `past`, which is empty at the start."""
        (size, steps), done = packing.mask.shape, steps_done(past)
        visible = packing.mask.new_ones(steps, done + steps).tril(done)
        causal = padding_bias(visible, x.dtype).expand(size, 1, -1, -1)
        bias = torch.cat([prefix.bias.expand(-1, -1, steps, -1), causal], -1)
        present: Past = []
        for depth, layer in enumerate(self._layers()):
            caption = layer.keys_values(x, packing)
            present.append(torch.cat([past[depth], caption], 3) if past else caption)
            x = layer.attend_to_both(x, packing, prefix.keys_values[depth], present[-1], bias)
        return x, present


def steps_done(past: Past) -> int:
    return past[0].size(3) if past else 0


def initialise_like_bert(network: nn.Module, hidden_size: int) -> None:
    """N(0, 0.02) at BERT's size, and as much wider in a narrow network as keeps the same gain."""
    for module in network.modules():
        if isinstance(module, nn.Linear | nn.Embedding):
            nn.init.normal_(module.weight, std=0.02 * (768 / hidden_size) ** 0.5)
        if isinstance(module, nn.Linear):
            nn.init.zeros_(module.bias)
