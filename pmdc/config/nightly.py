"""The `nightly`, `webhook` and `mlflow` sections of the config."""

from datetime import datetime
from typing import Self
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import Field, ValidationInfo, field_validator, model_validator

from pmdc.core.sections import Section, config_folder

_SQLITE = "sqlite:///"


class NightlyConfig(Section):
    """When the schedule runs, and on how many prompts."""

    cron: str = "0 2 * * *"
    timezone: str = "UTC"
    prompts: int | None = Field(default=None, ge=1)  # drawn each night; None: the whole pool
    window: int = Field(default=1, ge=1)  # nights whose draws are played together

    @field_validator("cron")
    @classmethod
    def _is_cron(cls, cron: str) -> str:
        try:
            if len(cron.split()) != 5:
                raise CronSimError("it needs five fields")
            CronSim(cron, datetime.now())
        except CronSimError as error:
            raise ValueError(f'{str(error).lower()}. For 02:00 every night, write "0 2 * * *"') from None
        return cron

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"there is no time zone '{name}'. Write one such as Europe/Paris") from None
        return name


class WebhookConfig(Section):
    """Where word of a failure or a change goes."""

    url: str | None = Field(default=None, pattern=r"^https?://")
    url_env: str | None = None  # for a URL that is itself a secret
    every_run: bool = False  # even one with no news

    @model_validator(mode="after")
    def _has_one_url(self) -> Self:
        if (self.url is None) == (self.url_env is None):
            raise ValueError("give either `url`, or `url_env`, the environment variable that holds it")
        return self


class MlflowConfig(Section):
    """Where each run's figures are logged."""

    tracking_uri: str | None = None  # None: $MLFLOW_TRACKING_URI
    experiment: str = Field(default="pmdc", min_length=1)

    @field_validator("tracking_uri")
    @classmethod
    def _is_plain(cls, uri: str | None, info: ValidationInfo) -> str | None:
        if uri and urlsplit(uri).password:
            raise ValueError("it holds a password. Leave it out, and set MLFLOW_TRACKING_URI instead")
        if uri and uri.startswith(_SQLITE):
            return f"{_SQLITE}{config_folder(info) / uri.removeprefix(_SQLITE)}"
        return uri
