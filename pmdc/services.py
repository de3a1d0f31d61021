"""What one run lends to its generators, reward models and oracles."""

from dataclasses import dataclass, field

from pmdc.backends.meter import Meter
from pmdc.compute import Compute, InProcess
from pmdc.store.store import Store


@dataclass(frozen=True)
class Services:
    store: Store
    compute: Compute = field(default_factory=InProcess)
    seed: int = 0
    meter: Meter = field(default_factory=Meter)
