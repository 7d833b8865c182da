"""What MMF needs before it can be imported."""

import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

import demjson3
import torch
import transformers.optimization
from transformers.models.bert import modeling_bert

_MOVED = {
    "configuration_auto": "auto",
    "configuration_bert": "bert",
    "modeling_auto": "auto",
    "tokenization_auto": "auto",
}


class BertPreTrainedModel(modeling_bert.BertPreTrainedModel):
    """MMF's models call `init_weights()`, which now works only inside `post_init()`."""

    def init_weights(self) -> None:
        if vars(self).get("_in_post_init"):
            super().init_weights()
        else:
            self._in_post_init = True
            self.post_init()


def prepare(is_release: bool) -> None:
    sys.modules.setdefault("demjson", demjson3)
    for name, family in _MOVED.items():
        sys.modules[f"transformers.{name}"] = import_module(f"transformers.models.{family}.{name}")
    old_bert = sys.modules["transformers.modeling_bert"] = ModuleType("transformers.modeling_bert")
    vars(old_bert).update(
        {name: value for name, value in vars(modeling_bert).items() if not name.startswith("_")},
        BertLayerNorm=torch.nn.LayerNorm,
        BertPreTrainedModel=BertPreTrainedModel,
    )
    vars(transformers.optimization).setdefault("AdamW", torch.optim.AdamW)
    if is_release:
        vars(import_module("mmf.utils.env"))["setup_imports"] = _setup_imports
    else:  # it would import every model of transformers to find the names above
        vars(import_module("mmf.utils.patch"))["patch_transformers"] = lambda *_, **__: None


def _setup_imports() -> None:
    """Register MMF's parts by module name. Its own way fails in a folder called `models`."""
    root = Path(sys.modules["mmf"].__path__[0])
    import_module("mmf.common.meter")
    for pattern in ("datasets/builders/*/*builder.py", "models/[a-z]*.py", "trainers/[a-z]*.py"):
        for path in sorted(root.glob(pattern)):
            import_module(".".join(["mmf", *path.relative_to(root).with_suffix("").parts]))
