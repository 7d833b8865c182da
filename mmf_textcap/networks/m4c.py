"""M4C-Captioner, and through its settings CNMT, L-M4C and L-CNMT."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mmf_textcap.networks.config import M4CConfig
from mmf_textcap.networks.embeddings import EmptyQuestion, PreviousWords, SceneEmbedding
from mmf_textcap.networks.losses import TeacherForced, WordScores
from mmf_textcap.networks.packing import Packing
from mmf_textcap.networks.pointer import Cues, Offer, Pointer, word_classifier
from mmf_textcap.networks.states import select_rows
from mmf_textcap.networks.transformer import Past, Prefix, PrefixTransformer, steps_done
from mmf_textcap.structures import Batch, InputSpec, Targets
from mmf_textcap.text.targets import choose_sources


@dataclass
class M4CState:
    """All that decoding needs of the images and of the words so far."""

    prefix: Prefix
    offer: Offer
    history: Tensor  # (R, steps done) the decoder's inputs
    past: Past


class M4CNetwork(nn.Module):
    def __init__(self, config: M4CConfig, inputs: InputSpec) -> None:
        super().__init__()
        size = config.transformer.hidden_size
        self.question: nn.Module | None = None
        if config.text_encoder:
            self.question = EmptyQuestion(config.text_encoder, size)
        self.scene = SceneEmbedding(config, inputs)
        self.previous_words = PreviousWords(config.transformer)
        self.transformer = PrefixTransformer(config.transformer)
        self.classifier = word_classifier(config, inputs.vocabulary_size)
        self.pointer = Pointer(config, inputs, config.merge_scores)
        self.word_table = None  # previous words as the text encoder reads them
        if config.word_embedding == "text_encoder":
            self.word_table = nn.Embedding(inputs.vocabulary_size, size)

    def forward(self, batch: Batch, targets: Targets) -> TeacherForced:
        return self.teacher_force(self.prefill(batch), targets)

    def prefill(self, batch: Batch, mentions: Tensor | None = None) -> M4CState:
        """Only the networks with anchors read `mentions`."""
        objects, ocr = self.scene(batch)
        return self.encode(objects, batch.object_mask, ocr, batch.ocr_mask, Cues.of(batch))

    def encode(
        self, objects: Tensor, object_mask: Tensor, ocr: Tensor, ocr_mask: Tensor, cues: Cues
    ) -> M4CState:
        parts, masks = [objects, ocr], [object_mask, ocr_mask]
        if self.question:
            parts.insert(0, self.question().expand(len(ocr), -1, -1))
            masks.insert(0, ocr_mask.new_ones(parts[0].shape[:2]))
        inputs, mask = torch.cat(parts, 1), torch.cat(masks, 1)
        n, m = objects.size(1) if self.pointer.copies_classes else 0, ocr.size(1)
        outputs, prefix = self.transformer.encode(inputs, mask, mask.size(1) - n - m)
        offer = self.pointer.offer(ocr, outputs[:, n:], ocr_mask, outputs[:, :n], cues)
        return M4CState(prefix, offer, offer.word_ids[:, :0], past=[])

    def teacher_force(self, state: M4CState, targets: Targets) -> TeacherForced:
        return self.follow(select_rows(state, targets.image), targets)

    def follow(self, state: M4CState, targets: Targets) -> TeacherForced:
        """With a row of `state` for each caption."""
        sources = choose_sources(
            targets, state.offer.mask[state.offer.image], self.classifier.out_features
        )
        scores, _ = self.score(state, sources.previous, Packing(targets.step_mask))
        return TeacherForced(WordScores(scores, sources, targets.step_mask))

    def step(self, state: M4CState, previous: Tensor) -> Tensor:
        """The next word's scores (R, V + M) after output indices (R,). Advances `state`."""
        previous = previous[:, None]
        scores, state.past = self.score(state, previous, Packing(previous >= 0))
        state.history = torch.cat([state.history, previous], 1)
        return scores

    def score(self, state: M4CState, previous: Tensor, packing: Packing) -> tuple[Tensor, Past]:
        """Previous output indices (R, T) -> scores (sum T, V + M)."""
        table = (self.word_table or self.classifier).weight
        x = self.previous_words(previous, packing, steps_done(state.past), table, state.offer)
        hidden, past = self.transformer.decode(x, packing, state.prefix, state.past)
        history = torch.cat([state.history, previous], 1)
        return self.pointer(hidden, self.classifier(hidden), history, packing, state.offer), past
