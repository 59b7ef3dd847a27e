"""Versions, aliases and history. The only code that touches BentoML's stores."""
