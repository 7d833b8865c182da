"""Renames other people's weights to ours, and accounts for every one of them."""

from collections.abc import Mapping

import torch
from torch import Tensor

from mmf_textcap.errors import InputError

# Our name in a layer -> theirs. Several are joined along the output axis.
BERT_LAYER = {
    "query": ["attention.self.query"],
    "key_value": ["attention.self.key", "attention.self.value"],
    "attention_output": ["attention.output.dense"],
    "attention_norm": ["attention.output.LayerNorm"],
    "expand": ["intermediate.dense"],
    "contract": ["output.dense"],
    "output_norm": ["output.LayerNorm"],
}
DISTILBERT_LAYER = {
    "query": ["attention.q_lin"],
    "key_value": ["attention.k_lin", "attention.v_lin"],
    "attention_output": ["attention.out_lin"],
    "attention_norm": ["sa_layer_norm"],
    "expand": ["ffn.lin1"],
    "contract": ["ffn.lin2"],
    "output_norm": ["output_layer_norm"],
}


class Renamer:
    """Moves tensors from `theirs` to `ours`. `finish` fails if any is left over."""

    def __init__(self, weights: Mapping[str, Tensor], origin: str) -> None:
        self.theirs = dict(weights)
        self.ours: dict[str, Tensor] = {}
        self.origin = origin

    def take(self, key: str) -> Tensor:
        if key not in self.theirs:
            raise InputError(f"{self.origin} has no weight {key}. Check that it is this model's.")
        return self.theirs.pop(key)

    def module(self, ours: str, *theirs: str) -> None:
        for kind in ("weight", "bias"):
            self.ours[f"{ours}.{kind}"] = torch.cat([self.take(f"{t}.{kind}") for t in theirs])

    def layers(self, ours: str, theirs: str, count: int, table: dict[str, list[str]]) -> None:
        for depth in range(count):
            for name, parts in table.items():
                self.module(
                    f"{ours}.layers.{depth}.{name}", *(f"{theirs}.{depth}.{p}" for p in parts)
                )

    def question(self, ours: str, theirs: str, token_ids: list[int]) -> None:
        """The embedding rows that the empty question uses."""
        rows = {"words": ("word", token_ids), "positions": ("position", [0, 1][: len(token_ids)])}
        if f"{theirs}.token_type_embeddings.weight" in self.theirs:
            rows["token_type"] = ("token_type", [0])
        for name, (table, used) in rows.items():
            weight = self.take(f"{theirs}.{table}_embeddings.weight")
            self.ours[f"{ours}{name}.weight"] = weight[used]
        self.module(f"{ours}norm", f"{theirs}.LayerNorm")
        self.theirs.pop(f"{theirs}.position_ids", None)

    def finish(self, unused: tuple[str, ...] = ()) -> dict[str, Tensor]:
        left = [key for key in self.theirs if not key.startswith(unused)]
        if left:
            raise InputError(
                f"{self.origin} has {len(left)} weights that this network has no place for, "
                f"such as {left[0]}. Check the model and its number of layers."
            )
        return self.ours
