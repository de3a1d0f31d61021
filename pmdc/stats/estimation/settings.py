"""The `estimate`, `decision` and `pooling` sections of the config."""

from datetime import date

from pydantic import Field

from pmdc.core.sections import Section

_DOMAIN_MARGIN = 0.05  # with none, a domain in which two models are equal could never be cleared


class EstimateConfig(Section):
    """How many labels the estimate may buy beyond the duels', and whether they are aimed at best of n."""

    budget: int = Field(default=0, ge=0, strict=True)
    best_of: int | None = Field(default=None, ge=2, strict=True)


class DecisionConfig(Section):
    """What a challenger must show to replace the incumbent. Margins are shares: 0.01 is one point."""

    margin: float = Field(default=0.0, ge=0, lt=0.5)  # it ships once it is no worse by more than this
    domains: tuple[str, ...] = ()  # that must not regress
    domain_margin: float | None = Field(default=None, ge=0, lt=0.5)

    @property
    def margin_in_a_domain(self) -> float:
        return (self.margin or _DOMAIN_MARGIN) if self.domain_margin is None else self.domain_margin


class PoolingConfig(Section):
    """How far back the nights' labels are pooled."""

    nights: int | None = Field(default=None, ge=1, strict=True)
    since: date | None = None
