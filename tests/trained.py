"""Small networks, trained on a few scenes until they write varied captions."""

from dataclasses import replace
from functools import cache

import torch
from omegaconf import OmegaConf
from torch.nn import functional as F

from benchmarks.synthetic import phocs
from mmf_textcap.data.batching import Batcher, Limits
from mmf_textcap.data.scenes.generate import generate_scene
from mmf_textcap.decoding.constraints import Constraints
from mmf_textcap.decoding.decoder import Decoder
from mmf_textcap.networks import losses
from mmf_textcap.networks.anchor import AnchorNetwork
from mmf_textcap.networks.build import build_network
from mmf_textcap.networks.packing import Packing
from mmf_textcap.plugin.models import AnchorCaptioner, LightCNMT, LightM4C
from mmf_textcap.structures import InputSpec
from mmf_textcap.text.vocabulary import END, START, Vocabulary

STEPS = 14
SMALL = {"hidden_size": 32, "layers": 2, "heads": 2, "feed_forward_size": 32, "dropout": 0}
QUESTION = {"text_encoder": SMALL | {"hidden_size": 16}}
PROPOSAL = {
    "fusion_layers": 1,
    "anchor": "learnt",
    "graph": "multiple",
    "training_graph": "caption",
}
BETTER = {"token_traits": True, "reading_order": True}
VARIANTS = {
    "anchor_better": (AnchorCaptioner, BETTER),
    "l_m4c_better": (LightM4C, BETTER | {"text_encoder": None}),
    "anchor_captioner": (AnchorCaptioner, {}),
    "anchor_separate": (AnchorCaptioner, {"streams": "separate", "training_graph": "predicted"}),
    "graph_m4c": (LightM4C, QUESTION | {"proposal": PROPOSAL}),
    "l_m4c": (LightM4C, QUESTION),
    "l_cnmt": (LightCNMT, QUESTION | {"merge_scores": True}),
}
RECORDS = [generate_scene("train", number).record for number in range(16)]
VOCABULARY = Vocabulary.build([(r.references, r.scene.ocr) for r in RECORDS], 1, as_m4c=True)
BATCHER = Batcher(VOCABULARY, [phocs], Limits(100, 50, STEPS))
V = len(VOCABULARY)
_FIRST = RECORDS[0].scene
SCENES = [
    *(record.scene for record in RECORDS),
    replace(_FIRST, ocr=[]),
    replace(_FIRST, object_features=_FIRST.object_features[:0]),
    replace(_FIRST, ocr=[], object_features=_FIRST.object_features[:0]),
    replace(_FIRST, ocr=[token for record in RECORDS for token in record.scene.ocr]),
]


class Trained:
    def __init__(self, model, changes):
        node = OmegaConf.load(model.config_path()).model_config[model.NAME]
        small = {"transformer": SMALL, "fc7_size": 16, "initial_word_score": -4}
        node = OmegaConf.merge(node, small, changes)
        inputs = InputSpec(V, "thumbnails", 192, 192, 604, "", [], True, True, True, True)
        torch.manual_seed(0)
        settings, self.decoding = model.settings(node)
        self.network = build_network(settings, inputs)
        self.batch = BATCHER.batch([record.scene for record in RECORDS])
        self.targets = BATCHER.targets(RECORDS, [record.captions[:1] for record in RECORDS])
        optimizer = torch.optim.Adam(self.network.parameters(), 5e-3)
        for _ in range(200):
            optimizer.zero_grad()
            self.loss(self.batch, self.targets).backward()
            optimizer.step()
        self.network.eval()

    def loss(self, batch, targets):
        forced = self.network(batch, targets)
        loss = losses.word_loss(forced.caption)
        if forced.draft:
            loss = loss + losses.word_loss(forced.draft)
        if forced.anchor:
            loss = loss + losses.anchor_loss(forced.anchor) + losses.graph_loss(forced.graph)
        return loss

    @torch.no_grad()
    def decode(self, scenes, named=None, **changes):
        decoder = Decoder(replace(self.decoding, **changes), VOCABULARY, STEPS, with_drafts=True)
        return decoder(self.network, self.network.prefill(BATCHER.batch(scenes)), named)

    def captions(self, scenes, named=None, **changes):
        return self.decode(scenes, named, **changes).spell(VOCABULARY, [s.ocr for s in scenes])

    @torch.no_grad()
    def log_p(self, scene, written, constraints):
        """Of the output after `written`, with no cache: the image and all words go through."""
        network, batch = self.network, BATCHER.batch([scene])
        previous, state = torch.tensor([[START, *written]]), network.prefill(batch)
        packing = Packing(previous >= 0)
        if hasattr(network, "proposal"):
            best = F.one_hot(state.candidates.scores.argmax(-1), batch.ocr_mask.size(1)).bool()
            state = network.focus(
                state, network.proposal.graph(state.candidates, best & batch.ocr_mask)
            )
        if isinstance(network, AnchorNetwork):
            seen = previous.clone()
            for step in range(1, seen.size(1) * network.separate_streams):
                visual, _ = network._draft(state, seen, packing)
                seen[0, step] = END + network.classifier(visual[step - 1])[END:].argmax()
            visual, _ = network._draft(state, seen, packing)
            logits, _ = network._rewrite(state, visual, previous, packing)
        else:
            logits, _ = getattr(network, "m4c", network).score(state, previous, packing)
        return constraints.apply(logits[-1:], previous[:, 1:], batch.ocr_word_ids)[0].log_softmax(0)

    def greedy(self, scene):
        written, total, constraints = [], 0.0, Constraints(self.decoding, VOCABULARY, STEPS)
        while written[-1:] != [END] and len(written) < STEPS:
            best, index = self.log_p(scene, written, constraints).max(0)
            written, total = [*written, index.item()], total + best.item()
        return written, total


@cache
def trained_variant(name):
    return Trained(*VARIANTS[name])
