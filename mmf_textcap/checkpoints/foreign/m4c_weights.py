"""Converts the weights of MMF's `m4c_captioner`, and of CNMT, for `M4CNetwork`."""

from collections.abc import Mapping

from torch import Tensor

from mmf_textcap.errors import InputError
from mmf_textcap.layers.renaming import BERT_LAYER, Renamer
from mmf_textcap.layers.settings import TransformerSettings
from mmf_textcap.models.m4c.settings import M4CSettings, TextEncoderSettings

CONFIDENCE_KEY = "linear_ocr_conf_to_mmt_in.weight"  # only CNMT has it
_BERT_HEADS = 12
_EMPTY_QUESTION = [101, 102]  # [CLS] [SEP] in bert-base-uncased
_ORDER_VECTOR_SIZE = 50  # inputs that MMF always sets to zero
_MODULES = {
    "scene.object_appearance.fc7": "obj_faster_rcnn_fc7.lc",
    "scene.object_content.linear": "linear_obj_feat_to_mmt_in",
    "scene.object_content.norm": "obj_feat_layer_norm",
    "scene.object_box.linear": "linear_obj_bbox_to_mmt_in",
    "scene.object_box.norm": "obj_bbox_layer_norm",
    "scene.ocr_appearance.fc7": "ocr_faster_rcnn_fc7.lc",
    "scene.ocr_content.linear": "linear_ocr_feat_to_mmt_in",
    "scene.ocr_content.norm": "ocr_feat_layer_norm",
    "scene.ocr_box.linear": "linear_ocr_bbox_to_mmt_in",
    "scene.ocr_box.norm": "ocr_bbox_layer_norm",
    "previous_words.word_norm": "mmt.prev_pred_embeddings.ans_layer_norm",
    "previous_words.ocr_norm": "mmt.prev_pred_embeddings.ocr_layer_norm",
    "previous_words.step_norm": "mmt.prev_pred_embeddings.emb_layer_norm",
    "classifier": "classifier",
    "pointer.query": "ocr_ptr_net.query",
    "pointer.key": "ocr_ptr_net.key",
}


def infer_settings(
    weights: Mapping[str, Tensor], heads: Mapping[str, int | None], origin: str
) -> M4CSettings:
    """From the weights' shapes, and from the `heads` of `mmt` and `text_bert` where known."""
    own = _unwrapped(weights)

    def shape(key: str) -> tuple[int, ...]:
        if key not in own or own[key].dim() != 2:
            raise InputError(f"{origin} has no weight {key}. Give M4C-Captioner or CNMT.")
        return tuple(own[key].shape)

    def transformer(name: str) -> TransformerSettings:
        key = f"{name}.encoder.layer.{{}}.intermediate.dense.weight"
        feed_forward_size, size = shape(key.format(0))
        layers = sum(key.format(depth) in own for depth in range(len(own)))
        return TransformerSettings(size, layers, heads[name] or _BERT_HEADS, feed_forward_size, 0.1)

    # CNMT's own release has a bare classifier. Its port to MMF neither merges nor drops [SEP].
    is_first_cnmt = CONFIDENCE_KEY in own and "classifier.weight" in weights
    return M4CSettings(
        transformer=transformer("mmt"),
        fc7_size=shape("obj_faster_rcnn_fc7.lc.weight")[0],
        initial_word_score=0.0,
        confidence="required" if CONFIDENCE_KEY in own else "never",
        text_encoder=TextEncoderSettings(
            **vars(transformer("text_bert")),
            pretrained=None,
            token_types=True,
            question_length=1 if is_first_cnmt else 2,
        ),
        word_embedding="classifier",
        merge_scores=is_first_cnmt,
        proposal=None,
    )


def _unwrapped(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Some versions wrap fc7 and the classifier in a `module`, and some do not."""
    return {key.replace(".module.", "."): value for key, value in weights.items()}


def convert_m4c(
    weights: Mapping[str, Tensor], settings: M4CSettings, origin: str
) -> dict[str, Tensor]:
    rename = Renamer(_unwrapped(weights), origin)
    for ours, theirs in _MODULES.items():
        rename.module(ours, theirs)
    if settings.confidence != "never":
        rename.module("scene.ocr_confidence.linear", "linear_ocr_conf_to_mmt_in")
        rename.module("scene.ocr_confidence.norm", "ocr_conf_layer_norm")
    rename.layers("transformer", "mmt.encoder.layer", settings.transformer.layers, BERT_LAYER)
    if text := settings.text_encoder:
        rename.question(
            "question.", "text_bert.embeddings", _EMPTY_QUESTION[: text.question_length]
        )
        rename.layers("question.transformer", "text_bert.encoder.layer", text.layers, BERT_LAYER)
        if text.hidden_size != settings.transformer.hidden_size:
            rename.module("question.projection", "text_bert_out_linear")

    table = "mmt.prev_pred_embeddings.{}_embeddings.weight"
    rename.ours["previous_words.position.weight"] = rename.take(table.format("position"))
    rename.ours["previous_words.source.weight"] = rename.take(table.format("token_type"))[:2]
    content = "scene.ocr_content.linear.weight"
    rename.ours[content] = rename.ours[content][:, :-_ORDER_VECTOR_SIZE]
    return rename.finish()
