"""Anchor-Captioner (Xu et al., CVPR 2021), as the paper defines it.

A visual captioner drafts a caption from the objects alone. A text captioner rewrites it, word by
word, and may copy the tokens of one anchor's graph.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from mmf_textcap.networks.config import AnchorConfig
from mmf_textcap.networks.embeddings import PreviousWords, SceneEmbedding
from mmf_textcap.networks.losses import TeacherForced, TokenScores, WordScores
from mmf_textcap.networks.outputs import Pointer, word_classifier
from mmf_textcap.networks.packing import Packing
from mmf_textcap.networks.proposal import AnchorProposal, Graph
from mmf_textcap.networks.transformer import (
    LAYER_NORM_EPS,
    Past,
    Prefix,
    PrefixTransformer,
    steps_done,
)
from mmf_textcap.structures import Batch, InputSpec, Targets
from mmf_textcap.text.targets import anchor_labels, choose_sources, draft_sources, graph_labels
from mmf_textcap.text.vocabulary import START


@dataclass
class AnchorState:
    """All that decoding needs of the images and of the words so far."""

    ocr_mask: Tensor  # (B, M)
    graph: Graph
    visual_prefix: Prefix
    text_prefix: Prefix
    pointer_keys: Tensor  # (B, M, d)
    last_draft_word: Tensor  # (B,), read only with separate streams
    visual_past: Past
    text_past: Past


class AnchorNetwork(nn.Module):
    def __init__(self, config: AnchorConfig, inputs: InputSpec) -> None:
        super().__init__()
        transformer, size = config.transformer, config.transformer.hidden_size
        self.separate_streams = config.streams == "separate"
        self.teaches_graph = config.training_graph == "caption"
        self.scene = SceneEmbedding(config, inputs)
        self.fusion = PrefixTransformer(replace(transformer, layers=config.fusion_layers))
        self.proposal = AnchorProposal(size)
        self.visual_words = PreviousWords(transformer)
        self.visual_captioner = PrefixTransformer(transformer)
        self.graph_norm = nn.LayerNorm(size, LAYER_NORM_EPS)
        self.text_words = PreviousWords(transformer)
        self.text_captioner = PrefixTransformer(transformer)
        self.classifier = word_classifier(config, inputs.vocabulary_size)  # for both captioners
        self.pointer = Pointer(size)

    def forward(self, batch: Batch, targets: Targets) -> TeacherForced:
        teacher = targets if self.teaches_graph else None
        return self.teacher_force(self.prefill(batch, teacher), targets)

    def prefill(self, batch: Batch, teacher: Targets | None = None) -> AnchorState:
        mask = torch.cat([batch.object_mask, batch.ocr_mask], 1)
        fused, _ = self.fusion.encode(torch.cat(self.scene(batch), 1), mask)
        objects, tokens = fused.split([batch.object_mask.size(1), batch.ocr_mask.size(1)], 1)
        confidence = Packing(batch.ocr_mask).pad(batch.ocr_confidence).squeeze(-1)
        graph = self.proposal(tokens, batch.ocr_mask, confidence, teacher)

        _, visual_prefix = self.visual_captioner.encode(objects, batch.object_mask, objects.size(1))
        updated, text_prefix = self.text_captioner.encode(
            self.graph_norm(graph.vectors), graph.members
        )
        return AnchorState(
            batch.ocr_mask,
            graph,
            visual_prefix,
            text_prefix,
            pointer_keys=self.pointer.keys(updated, graph.members),
            last_draft_word=batch.ocr_word_ids.new_full((len(mask),), START),
            visual_past=[],
            text_past=[],
        )

    def teacher_force(self, state: AnchorState, targets: Targets) -> TeacherForced:
        graph, mask, words = state.graph, state.ocr_mask, self.classifier.out_features
        caption = choose_sources(targets, graph.members, words)
        draft = draft_sources(targets)
        packing = Packing(targets.step_mask)
        visual_inputs = draft if self.separate_streams else caption
        visual, _ = self._draft(state, visual_inputs.previous, packing)
        scores, _ = self._rewrite(state, visual, caption.previous, packing)
        return TeacherForced(
            caption=WordScores(scores, caption, targets.step_mask),
            draft=WordScores(self.classifier(visual), draft, targets.step_mask),
            anchor=TokenScores(graph.anchor_scores, anchor_labels(targets.mentions), mask),
            graph=TokenScores(
                graph.member_scores, graph_labels(targets.mentions, graph.anchor), mask
            ),
        )

    def step(self, state: AnchorState, previous: Tensor) -> Tensor:
        """The next word's scores (B, V + M) after output indices (B,). Advances `state`."""
        packing = Packing(previous[:, None] >= 0)
        visual_input = state.last_draft_word if self.separate_streams else previous
        visual, state.visual_past = self._draft(state, visual_input[:, None], packing)
        if self.separate_streams:
            state.last_draft_word = self.classifier(visual).argmax(-1)
        scores, state.text_past = self._rewrite(state, visual, previous[:, None], packing)
        return scores

    def _draft(self, state: AnchorState, previous: Tensor, packing: Packing) -> tuple[Tensor, Past]:
        """Previous output indices (B, T) -> the visual captioner's outputs (sum T, d)."""
        past = state.visual_past
        x = self.visual_words(
            previous, packing, steps_done(past), self.classifier.weight, state.graph.vectors
        )
        return self.visual_captioner.decode(x, packing, state.visual_prefix, past)

    def _rewrite(
        self, state: AnchorState, visual: Tensor, previous: Tensor, packing: Packing
    ) -> tuple[Tensor, Past]:
        """The visual outputs and the caption's previous indices -> scores (sum T, V + M)."""
        past = state.text_past
        x = visual + self.text_words(
            previous, packing, steps_done(past), self.classifier.weight, state.graph.vectors
        )
        hidden, past = self.text_captioner.decode(x, packing, state.text_prefix, past)
        copies = self.pointer(hidden, packing, state.pointer_keys, state.graph.members)
        return torch.cat([self.classifier(hidden), copies], -1), past
