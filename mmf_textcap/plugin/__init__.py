"""The MMF layer. Importing it loads MMF and registers our parts beside MMF's own."""

from importlib import import_module

from mmf_textcap.compat.version import current

for _name in ("logs", "processors", "adapters", *["trainer"] * current.RUNS_OUR_TRAINER):
    import_module(f"{__name__}.{_name}")
