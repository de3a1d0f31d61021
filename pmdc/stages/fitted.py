"""The prompts whose labels fitted a mix. While that mix is entered, no model is ranked on them."""

from collections.abc import Iterable, Mapping

import polars as pl

from pmdc.config.schema import Config
from pmdc.core.digests import digest
from pmdc.core.errors import InputError
from pmdc.core.messages import counted
from pmdc.scoring.mix import MixSpec
from pmdc.store.record import Record
from pmdc.store.store import Store

_SCHEMA = pl.Schema({"prompt_key": pl.String})


def keep_fit(store: Store, weights: Mapping[str, float], prompt_keys: Iterable[str]) -> str:
    """Returns the value of the entry's `fitted`."""
    fit = _fit_of(weights)
    _record(store, fit).append_new(pl.DataFrame({"prompt_key": sorted(set(prompt_keys))}, _SCHEMA))
    return fit


def without_fitted(prompts: pl.DataFrame, config: Config, store: Store) -> pl.DataFrame:
    for name, seen in fitted_prompts(config, store).items():
        prompts = prompts.join(seen, on="prompt_key", how="anti", maintain_order="left")
        if prompts.is_empty():
            raise InputError(
                f"{name} was fitted on labels of every prompt that is left, so none can test it. "
                "Add new prompts, or remove that mix."
            )
    return prompts


def fitted_notes(pool: pl.DataFrame, config: Config, store: Store) -> list[str]:
    return [
        f"Left out {counted(count, 'prompt')} for every model, as their labels fitted {name}."
        for name, seen in fitted_prompts(config, store).items()
        if (count := pool.join(seen, on="prompt_key", how="semi").height)
    ]


def fitted_prompts(config: Config, store: Store) -> dict[str, pl.DataFrame]:
    """A proposal is known by its weights too, since they may have been copied without `fitted`."""
    found = {}
    for name, spec in config.reward_models.items():
        if not isinstance(spec, MixSpec):
            continue
        if (seen := _record(store, spec.fitted or _fit_of(spec.of)).read()).height:
            found[name] = seen
        elif spec.fitted:
            raise InputError(
                f"{config.file}: reward_models.{name}.fitted: {store.folder} does not say which prompts "
                f"fitted this mix. Copy pool/fitted-{spec.fitted} from the store that `pmdc mix` used, or, "
                "if none of these prompts was in that pool, remove `fitted`."
            )
    return found


def _fit_of(weights: Mapping[str, float]) -> str:
    # The letter keeps YAML from reading it as a number.
    return "m" + digest(sorted((name, float(weight)) for name, weight in weights.items()))[:10]


def _record(store: Store, fit: str) -> Record:
    return store.record("pool", f"fitted-{fit}", _SCHEMA, ["prompt_key"])
