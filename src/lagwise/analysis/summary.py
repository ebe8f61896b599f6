"""The summary of a fitted model."""

from dataclasses import dataclass
from html import escape

from lagwise.models.config import ModelConfig
from lagwise.models.state import FittedState


@dataclass(frozen=True, repr=False, kw_only=True)
class ModelSummary:
    """What a fit inferred and chose. Print it, or read `facts` by heading."""

    facts: dict[str, str]
    unused: tuple[str, ...]  # The columns of the history that have no role.

    def __repr__(self) -> str:
        width = max(map(len, self.facts))
        return "\n".join(f"{heading:<{width}}  {fact}" for heading, fact in self.facts.items())

    def _repr_html_(self) -> str:
        format_cell = '<{0} style="text-align: left">{1}</{0}>'.format
        rows = (format_cell("th", escape(key)) + format_cell("td", escape(fact)) for key, fact in self.facts.items())
        return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"


def summarize_fit(config: ModelConfig, state: FittedState) -> ModelSummary:
    """Return the summary of `state`, and of the history that it was fitted to."""
    facts, unused_columns = state.describe_fit(config.describe_holidays(state.schema.holiday_col))
    return ModelSummary(facts=facts, unused=unused_columns)
