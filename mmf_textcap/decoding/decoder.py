"""Chooses how a network's captions are written."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from mmf_textcap.decoding.anchors import decode_anchors, decode_drafts
from mmf_textcap.decoding.config import DecodingConfig
from mmf_textcap.decoding.consensus import write
from mmf_textcap.decoding.constraints import Constraints
from mmf_textcap.decoding.decoded import Decoded
from mmf_textcap.decoding.search import Draws, sample
from mmf_textcap.networks.anchor import AnchorNetwork
from mmf_textcap.networks.build import Network
from mmf_textcap.networks.m4c import M4CNetwork
from mmf_textcap.text.vocabulary import Vocabulary


class Decoder:
    def __init__(
        self,
        config: DecodingConfig,
        vocabulary: Vocabulary,
        max_steps: int,
        with_drafts: bool = False,
    ) -> None:
        self.config, self.with_drafts = config, with_drafts
        self.constraints = Constraints(config, vocabulary, max_steps)
        self.draft_constraints = Constraints(config, vocabulary, max_steps, writes_unknown=True)

    @torch.no_grad()
    def __call__(self, network: Network, encoding: Any, named: Tensor | None = None) -> Decoded:
        """A caption per anchor, or else the best that are found. It uses up `network.prefill()`."""
        config, count = self.config, self.config.num_captions
        if isinstance(network, M4CNetwork):
            word_ids = encoding.offer.word_ids
            beams = write(network.step, encoding, word_ids, self.constraints, config, count)
            return Decoded.plain(beams.indices[:, :count], beams.scores[:, :count])
        if isinstance(network, AnchorNetwork) and config.draft_only:
            return decode_drafts(network, encoding, self.draft_constraints, config.beam_size)
        decoded = decode_anchors(network, encoding, config, self.constraints, named)
        if isinstance(network, AnchorNetwork) and self.with_drafts:
            drafts = decode_drafts(network, encoding, self.draft_constraints, 1).drafts
            return replace(decoded, drafts=drafts.expand(-1, count, -1))
        return decoded

    def sample(self, network: Network, encoding: Any, count: int) -> Decoded:
        """Random captions, about the best anchor if there are any. Their scores have a gradient."""
        state = encoding
        if not isinstance(network, M4CNetwork):
            candidates, threshold = encoding.candidates, self.config.graph_threshold
            state = network.focus(
                encoding, network.proposal.graph(candidates, candidates.best(), threshold)
            )
        word_ids = state.offer.word_ids
        shape = len(word_ids), count, self.constraints.max_steps
        quantiles = torch.rand(shape, device=word_ids.device).clamp(min=1e-7)
        draws = Draws(quantiles, torch.ones(count, device=word_ids.device))
        beams = sample(network.step, state, word_ids, self.constraints, draws)
        return Decoded.plain(beams.indices, beams.scores)
