"""The text encoder, which reads an empty question, and its start from DistilBERT or BERT."""

import logging
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mmf_textcap.errors import InputError
from mmf_textcap.hub import from_hub
from mmf_textcap.kernels.linear import Linear
from mmf_textcap.layers.dropout import Dropout
from mmf_textcap.layers.renaming import BERT_LAYER, DISTILBERT_LAYER, Renamer
from mmf_textcap.layers.transformer import LAYER_NORM_EPS, PrefixTransformer, initialise_like_bert
from mmf_textcap.models.m4c.settings import TextEncoderSettings

logger = logging.getLogger(__name__)
_WORDS_AT_ONCE = 256
_LAYOUTS = {
    "bert": ("encoder.layer", BERT_LAYER),
    "distilbert": ("transformer.layer", DISTILBERT_LAYER),
}


class EmptyQuestion(nn.Module):
    """BERT or DistilBERT over "[CLS] [SEP]", the question that M4C is asked for a caption.

    CNMT asks "[CLS]" alone. No other word or position is looked up, so only those rows are kept.
    """

    def __init__(self, settings: TextEncoderSettings, output_size: int) -> None:
        super().__init__()
        size = settings.hidden_size
        self.words = nn.Embedding(settings.question_length, size)
        self.positions = nn.Embedding(settings.question_length, size)
        self.token_type = nn.Embedding(1, size) if settings.token_types else None
        self.norm = nn.LayerNorm(size, LAYER_NORM_EPS)
        self.dropout = Dropout(settings.dropout)
        initialise_like_bert(self, size)
        self.transformer = PrefixTransformer(settings)
        self.projection = Linear(size, output_size) if size != output_size else nn.Identity()

    def forward(self) -> Tensor:
        """(1, question length, d), shared by the whole batch."""
        x = self.words.weight + self.positions.weight
        if self.token_type:
            x = x + self.token_type.weight
        x = self.dropout(self.norm(x))[None]
        outputs, _ = self.transformer.encode(x, x.new_ones(x.shape[:2], dtype=torch.bool))
        return self.projection(outputs)


class FoldedQuestion(nn.Module):
    """What an `EmptyQuestion` gives, which never changes once it is trained."""

    def __init__(self, vectors: Tensor) -> None:
        super().__init__()
        self.vectors = nn.Parameter(vectors)

    def forward(self) -> Tensor:
        return self.vectors


def load_text_encoder(question: EmptyQuestion, settings: TextEncoderSettings, name: str) -> None:
    """Fill `question` with the embeddings and first layers of a BERT or DistilBERT model."""
    model, report = from_hub("AutoModel", name, output_loading_info=True)
    theirs = model.config
    if theirs.model_type not in _LAYOUTS:
        raise InputError(f"{name} is a {theirs.model_type} model. Give a BERT or DistilBERT model.")
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise InputError(f"{name} lacks the weight {missing[0]}. Give a complete model.")
    is_bert = theirs.model_type == "bert"
    needed = {
        "hidden_size": theirs.hidden_size,
        "heads": theirs.num_attention_heads,
        "feed_forward_size": theirs.intermediate_size if is_bert else theirs.hidden_dim,
        "token_types": is_bert,
        "layers": min(settings.layers, theirs.num_hidden_layers),
    }
    if wrong := [f"{k}={v}" for k, v in needed.items() if getattr(settings, k) != v]:
        raise InputError(f"{name} needs these settings of text_encoder: {', '.join(wrong)}.")

    stack, table = _LAYOUTS[theirs.model_type]
    rename = Renamer(model.state_dict(), name)
    token_ids = from_hub("AutoTokenizer", name)("")["input_ids"]
    rename.question("", "embeddings", token_ids[: settings.question_length])
    rename.layers("transformer", stack, settings.layers, table)
    deeper = [f"{stack}.{depth}." for depth in range(settings.layers, theirs.num_hidden_layers)]
    weights = rename.finish(unused=("pooler.", *deeper))
    question.load_state_dict(weights | question.projection.state_dict(prefix="projection."))
    logger.info("Text encoder: the embeddings and first %d layers of %s", settings.layers, name)


@torch.no_grad()
def encode_words(words: Sequence[str], layers: int, name: str) -> Tensor:
    """(words, d): each word read alone by the model's first layers, averaged over its pieces."""
    model = from_hub("AutoModel", name, num_hidden_layers=layers).eval()
    tokenizer, rows = from_hub("AutoTokenizer", name), []
    for start in range(0, len(words), _WORDS_AT_ONCE):
        chunk = list(words[start : start + _WORDS_AT_ONCE])
        pieces = tokenizer(
            chunk,
            padding=True,
            truncation=True,
            return_special_tokens_mask=True,
            return_tensors="pt",
        )
        outputs = model(pieces["input_ids"], pieces["attention_mask"]).last_hidden_state
        own = 1 - pieces["special_tokens_mask"][..., None]
        rows.append((outputs * own).sum(1) / own.sum(1).clamp(min=1))
    return torch.cat(rows)
