"""The whole of `tournament.yaml`. Each section's keys are defined beside the code that reads them."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, PrivateAttr, model_validator

from pmdc.config.cluster import RayConfig
from pmdc.config.nightly import MlflowConfig, NightlyConfig, WebhookConfig
from pmdc.core.sections import ConfigPath, Section
from pmdc.data.benchmark import BenchmarkSource
from pmdc.data.pool.prompts import PoolSource
from pmdc.diagnostics.settings import DiagnosticsConfig
from pmdc.generation.kinds import AnySource
from pmdc.llm.spend import Cap
from pmdc.oracles.gold import GoldConfig
from pmdc.oracles.kinds import AnyOracle
from pmdc.scoring.kinds import AnyRewardModel
from pmdc.scoring.local import LocalSpec
from pmdc.stats.estimation.settings import DecisionConfig, EstimateConfig, PoolingConfig
from pmdc.stats.ranking.settings import RankingConfig
from pmdc.stats.selection.settings import SelectionConfig
from pmdc.training.transfer.settings import TransferConfig

_LONGEST_NAME = 200


def _usable_name(name: str) -> str:
    if not name.strip() or not name.isprintable() or len(name) > _LONGEST_NAME:
        raise ValueError(f"a name is one line of 1 to {_LONGEST_NAME} printable characters. Rename it")
    return name


Name = Annotated[str, AfterValidator(_usable_name)]


class PoolConfig(Section):
    """The `pool` section."""

    sources: tuple[PoolSource, ...] = ()


class Config(Section):
    """Only a tournament needs a pool, candidates, reward models and an oracle; `pmdc transfer` does not."""

    store: ConfigPath = Field(default=Path(".pmdc"), validate_default=True)
    seed: int = Field(default=0, ge=0, strict=True)
    pool: PoolConfig = PoolConfig()
    candidates: dict[Name, AnySource] = Field(default_factory=dict)
    reward_models: dict[Name, AnyRewardModel] = Field(default_factory=dict)
    selection: SelectionConfig = SelectionConfig()
    estimate: EstimateConfig = EstimateConfig()
    incumbent: Name | None = None
    decision: DecisionConfig = DecisionConfig()
    pooling: PoolingConfig = PoolingConfig()
    ranking: RankingConfig = RankingConfig()
    benchmark: BenchmarkSource | None = None
    oracle: AnyOracle | None = None
    gold: GoldConfig | None = None
    cap: Cap = Cap()
    ray: RayConfig = RayConfig()
    nightly: NightlyConfig = NightlyConfig()
    webhook: WebhookConfig | None = None
    mlflow: MlflowConfig | None = None
    diagnostics: DiagnosticsConfig | None = None
    transfer: TransferConfig | None = None

    _file: Path = Path("tournament.yaml")
    _skipped: tuple[str, ...] = ()
    _passed_over: tuple[str, ...] = ()
    _patterns: dict[str, LocalSpec] = PrivateAttr(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _empty_sections_take_their_defaults(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        given = {key: keys for key, keys in value.items() if keys is not None or key not in cls.model_fields}
        return {key: {} for key in ("diagnostics", "mlflow") if key in value} | given

    @property
    def file(self) -> Path:
        return self._file

    @property
    def skipped(self) -> tuple[str, ...]:
        """A sentence for each newest checkpoint of a pattern that cannot enter."""
        return self._skipped

    @property
    def passed_over(self) -> tuple[str, ...]:
        """And for each that is older, or still being written."""
        return self._passed_over

    @property
    def patterns(self) -> dict[str, LocalSpec]:
        """The entries whose `model` is a pattern, as they were written."""
        return self._patterns

    @property
    def has_draws(self) -> bool:
        """Whether nights play on different prompts."""
        return self.nightly.prompts is not None

    @property
    def has_tournament(self) -> bool:
        return bool(self.pool.sources or self.candidates or self.reward_models or not self.transfer)
