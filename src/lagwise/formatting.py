"""Escaping of user text for figures."""

from html import escape


def escape_plotly_text(text: object) -> str:
    """Return `text` escaped, so that plotly does not interpret tags, links or TeX between dollar signs."""
    return escape(str(text), quote=False).replace("$", "&#36;")
