"""Moves trained weights to another vocabulary, for fine-tuning."""

import logging
from collections.abc import Mapping
from typing import Any

from mmf_textcap.checkpoints.description import DESCRIPTION_KEY, description_of, vocabulary_of

logger = logging.getLogger(__name__)

_ROW_PER_WORD = ("classifier.weight", "classifier.bias", "word_table.weight")
_SHOWN = 20


def with_vocabulary_of(
    own: Mapping[str, Any], weights: Mapping[str, Any], origin: str
) -> Mapping[str, Any]:
    """`weights`, for the words of the state dictionary `own`. A new word's rows are `own`'s."""
    stored = description_of(weights, origin)
    old, new = stored["vocabulary"], own[DESCRIPTION_KEY]["vocabulary"]
    if old == new:
        return weights
    known, moved = vocabulary_of(stored), dict(weights)
    shared = {
        row: known.ids[key] for row, key in enumerate(map(known.key, new)) if key in known.ids
    }
    for key in own.keys() & weights.keys():
        if key.endswith(_ROW_PER_WORD) and own[key].shape[1:] == weights[key].shape[1:]:
            moved[key] = own[key].to("cpu", copy=True)
            if key.endswith("bias"):  # a new word starts out as unlikely as the rarest
                moved[key].fill_(weights[key].min())
            moved[key][list(shared)] = weights[key][list(shared.values())].cpu()
    skipped = [old[row] for row in sorted(set(range(len(old))).difference(shared.values()))]
    logger.info(
        "%s has another vocabulary: %d words keep their weights, %d are new, %d are skipped. %s",
        *(origin, len(shared), len(new) - len(shared), len(skipped)),
        " ".join(skipped[:_SHOWN] + ["..."] * (len(skipped) > _SHOWN)),
    )
    inputs = {**stored["inputs"], "vocabulary_size": len(new)}
    return moved | {DESCRIPTION_KEY: {**stored, "vocabulary": new, "inputs": inputs}}
