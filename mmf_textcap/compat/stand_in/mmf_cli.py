"""Stands in for `mmf_cli` until it is imported: the real MMF then takes this module's place."""

import mmf_textcap.plugin  # noqa: F401
