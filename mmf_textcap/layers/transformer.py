"""A BERT-style prefix transformer, in two halves.

The prefix (objects, OCR tokens) never attends to the caption, so `encode` runs once per image.
`decode` then takes a whole caption in training, or one word at a time with the `Past` that its
last call returned.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmf_textcap.kernels.linear import Linear
from mmf_textcap.layers.dropout import Dropout
from mmf_textcap.layers.packing import Grouping, Packing, padding_bias
from mmf_textcap.layers.settings import TransformerSettings
from mmf_textcap.layers.states import PerImage

LAYER_NORM_EPS = 1e-12
_ROWS_AT_ONCE = 512  # so few stay in a CPU's cache
KeysValues = list[Tensor]  # keys, then values: each (B, H, positions, d / H)
Past = list[KeysValues]  # per layer, of the caption so far


@dataclass(frozen=True)
class Prefix(PerImage):
    keys_values: list[KeysValues]  # per layer
    bias: Tensor  # (B, 1, 1, S)


class Layer(nn.Module):
    """A post-LayerNorm block. `x` is packed; only attention works on padded tensors."""

    def __init__(self, settings: TransformerSettings) -> None:
        super().__init__()
        size = settings.hidden_size
        self.heads, self.head_size = settings.heads, size // settings.heads
        self.query = Linear(size, size)
        self.key_value = Linear(size, 2 * size)
        self.attention_output = Linear(size, size)
        self.attention_norm = nn.LayerNorm(size, LAYER_NORM_EPS)
        self.expand = Linear(size, settings.feed_forward_size)
        self.contract = Linear(settings.feed_forward_size, size)
        self.output_norm = nn.LayerNorm(size, LAYER_NORM_EPS)
        self.dropout = Dropout(settings.dropout)

    def keys_values(self, x: Tensor, packing: Packing) -> KeysValues:
        """Of packed inputs (sum S, d)."""
        padded = packing.pad(self.key_value(x)).unflatten(-1, (2, self.heads, self.head_size))
        return list(padded.permute(2, 0, 3, 1, 4).contiguous().unbind())

    def attend_to_prefix(
        self, x: Tensor, packing: Packing, prefix: KeysValues, bias: Tensor
    ) -> Tensor:
        queries, (keys, values) = self._queries(x, packing), prefix
        if self.training and self.dropout.p and x.is_cpu:  # where torch's dropout is slow
            scores = (queries * self.head_size**-0.5 @ keys.mT).add_(bias)
            return self._mix(x, packing, self.dropout(scores.softmax(-1)) @ values)
        dropout = self.dropout.p if self.training else 0.0
        context = F.scaled_dot_product_attention(queries, keys, values, bias, dropout)
        return self._mix(x, packing, context)

    def attend_to_both(
        self,
        x: Tensor,
        packing: Packing,
        prefix: KeysValues,
        groups: Grouping,
        caption: KeysValues,
        bias: Tensor,
    ) -> Tensor:
        """One softmax over prefix and caption, without joining (and so copying) their keys."""
        (prefix_keys, prefix_values), (keys, values) = prefix, caption
        queries = self._queries(x, packing) * self.head_size**-0.5
        scores = [groups.apart(groups.together(queries) @ prefix_keys.mT), queries @ keys.mT]
        weights = self.dropout(torch.cat(scores, -1).add_(bias).softmax(-1))
        on_prefix, on_caption = weights.split([prefix_keys.size(2), keys.size(2)], -1)
        from_prefix = groups.apart(groups.together(on_prefix) @ prefix_values)
        return self._mix(x, packing, from_prefix + on_caption @ values)

    def _queries(self, x: Tensor, packing: Packing) -> Tensor:
        padded = packing.pad(self.query(x))
        return padded.unflatten(-1, (self.heads, self.head_size)).transpose(1, 2)

    def _mix(self, x: Tensor, packing: Packing, context: Tensor) -> Tensor:
        context = packing.pack(context.transpose(1, 2).flatten(2))
        if self.training or not x.is_cpu or len(x) <= _ROWS_AT_ONCE:
            return self._transform(x, context)
        parts = zip(x.split(_ROWS_AT_ONCE), context.split(_ROWS_AT_ONCE), strict=True)
        return torch.cat([self._transform(*part) for part in parts])

    def _transform(self, x: Tensor, context: Tensor) -> Tensor:
        x = self.attention_norm(x + self.dropout(self.attention_output(context)))
        return self.output_norm(x + self.dropout(self.contract(F.gelu(self.expand(x)))))


class PrefixTransformer(nn.Module):
    def __init__(self, settings: TransformerSettings) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Layer(settings) for _ in range(settings.layers))
        initialise_like_bert(self, settings.hidden_size)

    def _layers(self) -> list[Layer]:
        return [layer for layer in self.layers if isinstance(layer, Layer)]

    def encode(self, inputs: Tensor, mask: Tensor, outputs_from: int = 0) -> tuple[Tensor, Prefix]:
        """Run the prefix, (B, S, d) with mask (B, S).

        Returns the outputs of positions `outputs_from` onwards; the last layer skips the others.
        """
        packing = Packing(mask)
        images = torch.arange(len(mask), device=mask.device)
        prefix = Prefix(images, mask, [], padding_bias(mask, inputs.dtype)[:, None, None])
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
        bias = torch.cat([prefix.bias[prefix.image].expand(-1, -1, steps, -1), causal], -1)
        present: Past = []
        for depth, layer in enumerate(self._layers()):
            caption = layer.keys_values(x, packing)
            if past:
                caption = [torch.cat(pair, 2) for pair in zip(past[depth], caption, strict=True)]
            present.append(caption)
            x = layer.attend_to_both(
                x, packing, prefix.keys_values[depth], prefix.groups, caption, bias
            )
        return x, present


def steps_done(past: Past) -> int:
    return past[0][0].size(2) if past else 0


def initialise_like_bert(network: nn.Module, hidden_size: int) -> None:
    """N(0, 0.02) at BERT's size, and as much wider in a narrow network as keeps the same gain."""
    for module in network.modules():
        if isinstance(module, nn.Linear | nn.Embedding):
            nn.init.normal_(module.weight, std=0.02 * (768 / hidden_size) ** 0.5)
        if isinstance(module, nn.Linear):
            nn.init.zeros_(module.bias)
