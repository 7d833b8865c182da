"""Anchor-Captioner (Xu et al., CVPR 2021), as the paper defines it.

A visual captioner drafts a caption from the objects alone. A text captioner rewrites it, word by
word, and may copy the tokens of one anchor's graph.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmf_textcap.inputs.targets import choose_sources, draft_sources
from mmf_textcap.layers.embeddings import PreviousWords, SceneEmbedding
from mmf_textcap.layers.losses import TeacherForced, WordScores
from mmf_textcap.layers.packing import MASKED, Packing
from mmf_textcap.layers.pointer import Cues, Offer, Pointer, word_classifier
from mmf_textcap.layers.proposal import AnchorProposal, Candidates, Fusion, Graph
from mmf_textcap.layers.states import select_rows
from mmf_textcap.layers.transformer import (
    LAYER_NORM_EPS,
    Past,
    Prefix,
    PrefixTransformer,
    steps_done,
)
from mmf_textcap.models.anchor_captioner.settings import AnchorSettings
from mmf_textcap.structures import Batch, InputSpec, Targets
from mmf_textcap.text.vocabulary import END, START


@dataclass(frozen=True)
class AnchorSurvey:
    """What all anchors of the images share."""

    candidates: Candidates
    visual_prefix: Prefix
    objects: Tensor  # (B, N, d), and N is 0 unless the pointer reads them
    cues: Cues


@dataclass
class AnchorState:
    """All that decoding needs of one graph per image, and of the words so far."""

    visual_prefix: Prefix
    text_prefix: Prefix
    offer: Offer  # the graph's tokens
    history: Tensor  # (R, steps done) the text captioner's inputs
    draft_word: Tensor  # (R,) the visual captioner's last, with separate streams
    visual_past: Past
    text_past: Past


class AnchorNetwork(nn.Module):
    def __init__(self, settings: AnchorSettings, inputs: InputSpec) -> None:
        super().__init__()
        transformer, size = settings.transformer, settings.transformer.hidden_size
        self.separate_streams = settings.streams == "separate"
        self.scene = SceneEmbedding(settings, inputs)
        self.fusion = Fusion(settings, transformer)
        self.proposal = AnchorProposal(settings, transformer)
        self.visual_words = PreviousWords(transformer)
        self.visual_captioner = PrefixTransformer(transformer)
        self.graph_norm = nn.LayerNorm(size, LAYER_NORM_EPS)
        self.text_words = PreviousWords(transformer)
        self.text_captioner = PrefixTransformer(transformer)
        self.classifier = word_classifier(settings, inputs.vocabulary_size)  # for both captioners
        self.pointer = Pointer(settings, inputs)

    def prefill(self, batch: Batch, mentions: Tensor | None = None) -> AnchorSurvey:
        objects, tokens = self.fusion(*self.scene(batch), batch)
        _, visual_prefix = self.visual_captioner.encode(objects, batch.object_mask, objects.size(1))
        named = objects if self.pointer.copies_classes else objects[:, :0]
        candidates = self.proposal(tokens, batch, mentions)
        return AnchorSurvey(candidates, visual_prefix, named, Cues.of(batch))

    def focus(self, survey: AnchorSurvey, graph: Graph) -> AnchorState:
        in_place = Packing(graph.members)
        at_front = in_place.closed_up()  # a graph is a few tokens of many
        vectors = at_front.pad(self.graph_norm(in_place.pack(graph.vectors)))
        updated, text_prefix = self.text_captioner.encode(vectors, at_front.mask)
        tokens = in_place.pad(at_front.pack(updated))
        offer = self.pointer.offer(
            graph.vectors, tokens, graph.members, survey.objects, survey.cues
        )
        history, start = offer.word_ids[:, :0], torch.full_like(offer.image, START)
        return AnchorState(survey.visual_prefix, text_prefix, offer, history, start, [], [])

    def teacher_force(self, survey: AnchorSurvey, targets: Targets) -> TeacherForced:
        survey = select_rows(survey, targets.image)
        graph, anchor_scores, graph_scores = self.proposal.teach(survey.candidates, targets)
        state, packing = self.focus(survey, graph), Packing(targets.step_mask)
        caption = choose_sources(targets, graph.members, self.classifier.out_features)
        draft = draft_sources(targets)
        visual_inputs = draft if self.separate_streams else caption
        visual, _ = self._draft(state, visual_inputs.previous, packing)
        scores, _ = self._rewrite(state, visual, caption.previous, packing)
        return TeacherForced(
            WordScores(scores, caption, targets.step_mask),
            WordScores(self.classifier(visual), draft, targets.step_mask),
            anchor_scores,
            graph_scores,
        )

    def step(self, state: AnchorState, previous: Tensor) -> Tensor:
        """The next word's scores (R, V + M) after output indices (R,). Advances `state`."""
        packing = Packing(previous[:, None] >= 0)
        visual_input = state.draft_word if self.separate_streams else previous
        visual, state.visual_past = self._draft(state, visual_input[:, None], packing)
        if self.separate_streams:
            state.draft_word = END + self.classifier(visual)[:, END:].argmax(-1)  # not <pad>, <s>
        scores, state.text_past = self._rewrite(state, visual, previous[:, None], packing)
        state.history = torch.cat([state.history, previous[:, None]], 1)
        return scores

    def step_draft(self, state: AnchorState, previous: Tensor) -> Tensor:
        """As `step`, by the visual captioner alone, which cannot copy."""
        packing = Packing(previous[:, None] >= 0)
        visual, state.visual_past = self._draft(state, previous[:, None], packing)
        return F.pad(self.classifier(visual), (0, state.offer.mask.size(1)), value=MASKED)

    def _draft(self, state: AnchorState, previous: Tensor, packing: Packing) -> tuple[Tensor, Past]:
        """Previous output indices (R, T) -> the visual captioner's outputs (sum T, d)."""
        past = state.visual_past
        x = self.visual_words(
            previous, packing, steps_done(past), self.classifier.weight, state.offer
        )
        return self.visual_captioner.decode(x, packing, state.visual_prefix, past)

    def _rewrite(
        self, state: AnchorState, visual: Tensor, previous: Tensor, packing: Packing
    ) -> tuple[Tensor, Past]:
        """The visual outputs and the caption's previous indices -> scores (sum T, V + M)."""
        past = state.text_past
        x = visual + self.text_words(
            previous, packing, steps_done(past), self.classifier.weight, state.offer
        )
        hidden, past = self.text_captioner.decode(x, packing, state.text_prefix, past)
        history = torch.cat([state.history, previous], 1)
        return self.pointer(hidden, self.classifier(hidden), history, packing, state.offer), past
