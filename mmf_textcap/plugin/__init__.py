"""The MMF layer. Importing it loads MMF and registers our parts beside MMF's own."""

from importlib import import_module

from mmf_textcap.compat import import_mmf

import_mmf()
for _name in ("logs", "processors", "builders", "losses", "metrics", "models", "trainer"):
    import_module(f"{__name__}.{_name}")
