"""Stands in for `mmf` until it is imported: the real MMF then takes this module's place."""

import mmf_textcap.plugin  # noqa: F401
