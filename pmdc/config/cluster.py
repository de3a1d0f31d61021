"""The `ray` section of the config."""

from pydantic import Field

from pmdc.core.sections import Section


class RayConfig(Section):
    """Which cluster runs the models."""

    address: str | None = None  # None: $RAY_ADDRESS, or else "local", a private session on this machine
    wait_seconds: float = Field(default=60, gt=0)  # for room on the cluster
