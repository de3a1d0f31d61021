import gc

import pytest

from tests.training import planted


@pytest.fixture(scope="module")
def quick_collections():
    """Each training collects garbage, which outlasts a tiny model's steps unless imports are exempt."""
    import pmdc.training.worker  # noqa: F401

    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture(scope="module")
def encoder_base(tmp_path_factory, quick_collections):
    return planted.save_base(tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="module")
def causal_base(tmp_path_factory, quick_collections):
    return planted.save_base(tmp_path_factory.mktemp("llama"), "llama")
