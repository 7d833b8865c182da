"""Converts the weights of MMF's `m4c_captioner` for `M4CNetwork`."""

from collections.abc import Mapping

from torch import Tensor

from mmf_textcap.checkpoints.renaming import BERT_LAYER, Renamer
from mmf_textcap.networks.config import M4CConfig

_EMPTY_QUESTION = [101, 102]  # [CLS] [SEP] in bert-base-uncased
_ORDER_VECTOR_SIZE = 50  # inputs that MMF always sets to zero
_MODULES = {
    "scene.object_appearance.fc7": "obj_faster_rcnn_fc7.module.lc",
    "scene.object_content.linear": "linear_obj_feat_to_mmt_in",
    "scene.object_content.norm": "obj_feat_layer_norm",
    "scene.object_box.linear": "linear_obj_bbox_to_mmt_in",
    "scene.object_box.norm": "obj_bbox_layer_norm",
    "scene.ocr_appearance.fc7": "ocr_faster_rcnn_fc7.module.lc",
    "scene.ocr_content.linear": "linear_ocr_feat_to_mmt_in",
    "scene.ocr_content.norm": "ocr_feat_layer_norm",
    "scene.ocr_box.linear": "linear_ocr_bbox_to_mmt_in",
    "scene.ocr_box.norm": "ocr_bbox_layer_norm",
    "previous_words.word_norm": "mmt.prev_pred_embeddings.ans_layer_norm",
    "previous_words.ocr_norm": "mmt.prev_pred_embeddings.ocr_layer_norm",
    "previous_words.step_norm": "mmt.prev_pred_embeddings.emb_layer_norm",
    "classifier": "classifier.module",
    "pointer.query": "ocr_ptr_net.query",
    "pointer.key": "ocr_ptr_net.key",
}


def convert_m4c(weights: Mapping[str, Tensor], config: M4CConfig, origin: str) -> dict[str, Tensor]:
    rename = Renamer(weights, origin)
    for ours, theirs in _MODULES.items():
        rename.module(ours, theirs)
    rename.layers("transformer", "mmt.encoder.layer", config.transformer.layers, BERT_LAYER)
    if text := config.text_encoder:
        rename.question("question.", "text_bert.embeddings", _EMPTY_QUESTION)
        rename.layers("question.transformer", "text_bert.encoder.layer", text.layers, BERT_LAYER)
        if text.hidden_size != config.transformer.hidden_size:
            rename.module("question.projection", "text_bert_out_linear")

    table = "mmt.prev_pred_embeddings.{}_embeddings.weight"
    rename.ours["previous_words.position.weight"] = rename.take(table.format("position"))
    rename.ours["previous_words.source.weight"] = rename.take(table.format("token_type"))[:2]
    content = "scene.ocr_content.linear.weight"
    rename.ours[content] = rename.ours[content][:, :-_ORDER_VECTOR_SIZE]
    return rename.finish()
