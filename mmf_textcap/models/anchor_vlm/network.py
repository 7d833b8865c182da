"""SmolVLM's frozen language model, with LoRA (Hu et al., 2022) in its upper layers.

Its layers are transformers' own, but attention is ours: an image's prompt is read once, and all its
captions and beams share the keys and values. Beside the package's letters for shapes:

    L  layers    G  key heads, each for H / G query heads    h  their size
    U  positions that a caption has read after the prompt
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmf_textcap.inputs.targets import Sources
from mmf_textcap.kernels.frozen import FrozenLinear
from mmf_textcap.layers.losses import TeacherForced, WordScores
from mmf_textcap.layers.packing import Packing
from mmf_textcap.layers.states import PerImage, select_rows
from mmf_textcap.models.anchor_vlm.batching import PieceTargets, Prompts

# A layer's number, queries (P, H, h), keys and values (P, G, h) -> (P, H, h)
Attend = Callable[[int, Tensor, Tensor, Tensor], Tensor]
_ADAPTED = ("q_proj", "k_proj", "v_proj", "o_proj", "down_proj")


class AdaptedLinear(FrozenLinear):
    """Adds a learnt change of low rank, which starts at zero."""

    def __init__(self, weight: Tensor, rank: int) -> None:
        super().__init__(weight)
        outputs, inputs = weight.shape
        self.down = nn.Parameter(torch.empty(rank, inputs).uniform_(-1, 1) / inputs**0.5)
        self.up = nn.Parameter(torch.zeros(outputs, rank))

    def forward(self, x: Tensor) -> Tensor:
        return torch.addmm(super().forward(x), F.linear(x, self.down), self.up.T, alpha=2)


@dataclass(frozen=True)
class ReadPrompts(PerImage):
    keys: list[Tensor]  # L of (B, G, S, h)
    values: list[Tensor]


@dataclass
class State:
    prompts: ReadPrompts
    keys: list[Tensor]  # L of (R, G, U, h)
    values: list[Tensor]
    mask: Tensor  # (R, U) bool


class VlmNetwork(nn.Module):
    def __init__(self, base: Any, rank: int, first_layer: int) -> None:
        super().__init__()
        text = base.model.text_model
        self.image_id, self.head_size = base.config.image_token_id, text.config.head_dim
        self.pieces, self.rotary = text.embed_tokens, text.rotary_emb
        self.layers, self.norm = text.layers, text.norm
        self.classifier = FrozenLinear(base.lm_head.weight)
        for number, layer in enumerate(self.layers):
            for name, old in list(layer.named_modules()):
                if type(old) is nn.Linear:
                    learns = number >= first_layer and name.endswith(_ADAPTED)
                    new = AdaptedLinear(old.weight, rank) if learns else FrozenLinear(old.weight)
                    layer.set_submodule(name, new)

    def prefill(self, batch: Prompts) -> State:
        """With a row for each image."""
        packing = Packing(batch.mask)
        prompts = ReadPrompts(
            torch.arange(len(batch.ids), device=batch.ids.device), batch.mask, [], []
        )

        def attend(_: int, *parts: Tensor) -> Tensor:
            queries, keys, values = (packing.pad(part).transpose(1, 2) for part in parts)
            prompts.keys.append(keys.contiguous())
            prompts.values.append(values.contiguous())
            mixed = F.scaled_dot_product_attention(
                queries, keys, values, is_causal=True, enable_gqa=True
            )
            return packing.pack(mixed.transpose(1, 2))

        ids = packing.pack(batch.ids)
        x = self.pieces(ids).float().masked_scatter(ids[:, None] == self.image_id, batch.cells)
        self._run(x, batch.mask.nonzero()[:, 1], attend)
        nothing = [keys[:, :, :0] for keys in prompts.keys]
        return State(prompts, nothing, [*nothing], batch.mask[:, :0])

    def read(self, state: State, ids: Tensor, mask: Tensor) -> Tensor:
        """Each caption reads its further `ids` (R, T) under `mask`. Gives (sum T, d)."""
        prompts, packing, steps = state.prompts, Packing(mask), mask.size(1)
        in_prompt = prompts.mask[prompts.image]
        state.mask = torch.cat([state.mask, mask], 1)
        seen = torch.cat([in_prompt, state.mask], 1)  # (R, S + U)
        positions = packing.pack(seen.cumsum(1)[:, -steps:] - 1)
        is_visible = seen[:, None].expand(-1, steps, -1).tril(seen.size(1) - steps)

        def shared(rows: Tensor, matrices: Tensor) -> Tensor:
            """(R, G, n, a) times the (B, G, a, b) of each row's image, which is not copied."""
            return prompts.groups.apart(prompts.groups.together(rows) @ matrices)

        def attend(layer: int, *parts: Tensor) -> Tensor:
            queries, keys, values = (packing.pad(part).transpose(1, 2) for part in parts)
            keys = state.keys[layer] = torch.cat([state.keys[layer], keys], 2)
            values = state.values[layer] = torch.cat([state.values[layer], values], 2)
            queries = queries.reshape(*keys.shape[:2], -1, self.head_size)  # (R, G, H / G * T, h)
            scores = torch.cat([shared(queries, prompts.keys[layer].mT), queries @ keys.mT], 3)
            scores = scores.unflatten(2, (-1, steps)) * self.head_size**-0.5
            weights = scores.masked_fill(~is_visible[:, None, None], -torch.inf).softmax(-1)
            on_prompt, on_own = weights.flatten(2, 3).tensor_split([in_prompt.size(1)], 3)
            mixed = shared(on_prompt, prompts.values[layer]) + on_own @ values
            return packing.pack(mixed.reshape(len(mask), -1, steps, self.head_size).transpose(1, 2))

        return self._run(self.pieces(packing.pack(ids)).float(), positions, attend)

    def step(self, state: State, previous: Tensor) -> Tensor:
        """(R,) -> the next piece's scores (R, V)"""
        ids = previous[:, None]
        return self.classifier(self.read(state, ids, torch.ones_like(ids, dtype=torch.bool)))

    def teacher_force(self, state: State, targets: PieceTargets) -> TeacherForced:
        hidden = self.read(select_rows(state, targets.image), targets.ids, targets.mask)
        scores = self.classifier(hidden[targets.step_mask[targets.mask]])
        sources = Sources(targets.ids, targets.next_ids, targets.next_ids[..., None])
        return TeacherForced(WordScores(scores, sources, targets.step_mask))

    def _run(self, x: Tensor, positions: Tensor, attend: Attend) -> Tensor:
        """P packed positions through all layers: (P, d) -> (P, d)"""
        half = self.head_size // 2
        cos, sin = (part[0, :, None] for part in self.rotary(x, positions[None]))  # (P, 1, h)
        sin = torch.cat([-sin[..., :half], sin[..., half:]], -1)
        for number, layer in enumerate(self.layers):
            attention, normed = layer.self_attn, layer.input_layernorm(x)
            queries, keys, values = (
                linear(normed).unflatten(1, (-1, self.head_size))
                for linear in (attention.q_proj, attention.k_proj, attention.v_proj)
            )
            queries, keys = (part * cos + part.roll(half, -1) * sin for part in (queries, keys))
            x = x + attention.o_proj(attend(number, queries, keys, values).flatten(1))
            x = x + layer.mlp(layer.post_attention_layernorm(x))
        return self.norm(x)
