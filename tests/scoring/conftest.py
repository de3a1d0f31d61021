import pytest


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    """A classifier that no test may change."""
    from tests.support.tiny_models import save_classifier

    return save_classifier(tmp_path_factory.mktemp("llama"))


@pytest.fixture(scope="session")
def language_model(tmp_path_factory):
    from tests.support.tiny_models import save_causal_lm

    return save_causal_lm(tmp_path_factory.mktemp("language_model"))
