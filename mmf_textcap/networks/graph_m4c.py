"""An experiment of the Anchor-Captioner paper: M4C, fed only the OCR tokens of a graph."""

from dataclasses import dataclass, replace

from torch import Tensor, nn

from mmf_textcap.networks.config import M4CConfig, ProposalConfig
from mmf_textcap.networks.losses import TeacherForced
from mmf_textcap.networks.m4c import M4CNetwork, M4CState
from mmf_textcap.networks.pointer import Cues
from mmf_textcap.networks.proposal import AnchorProposal, Candidates, Fusion, Graph
from mmf_textcap.networks.states import select_rows
from mmf_textcap.structures import Batch, InputSpec, Targets


@dataclass(frozen=True)
class GraphM4CSurvey:
    """What all anchors of the images share."""

    candidates: Candidates
    objects: Tensor  # (B, N, d)
    object_mask: Tensor  # (B, N)
    ocr: Tensor  # (B, M, d)
    cues: Cues


class GraphM4CNetwork(nn.Module):
    def __init__(self, config: M4CConfig, proposal: ProposalConfig, inputs: InputSpec) -> None:
        super().__init__()
        self.m4c = M4CNetwork(config, inputs)
        if proposal.anchor == "learnt" or proposal.learns_graph:
            self.fusion = Fusion(proposal, config.transformer)
        self.proposal = AnchorProposal(proposal, config.transformer)

    def forward(self, batch: Batch, targets: Targets) -> TeacherForced:
        return self.teacher_force(self.prefill(batch, targets.mentions_by_image()), targets)

    def prefill(self, batch: Batch, mentions: Tensor | None = None) -> GraphM4CSurvey:
        objects, ocr = self.m4c.scene(batch)
        tokens = self.fusion(objects, ocr, batch)[1] if hasattr(self, "fusion") else ocr
        return GraphM4CSurvey(
            self.proposal(tokens, batch, mentions), objects, batch.object_mask, ocr, Cues.of(batch)
        )

    def focus(self, survey: GraphM4CSurvey, graph: Graph) -> M4CState:
        return self.m4c.encode(
            survey.objects, survey.object_mask, survey.ocr, graph.members, survey.cues
        )

    def teacher_force(self, survey: GraphM4CSurvey, targets: Targets) -> TeacherForced:
        survey = select_rows(survey, targets.image)
        graph, anchor_scores, graph_scores = self.proposal.teach(survey.candidates, targets)
        forced = self.m4c.follow(self.focus(survey, graph), targets)
        return replace(forced, anchor=anchor_scores, graph=graph_scores)

    def step(self, state: M4CState, previous: Tensor) -> Tensor:
        return self.m4c.step(state, previous)
