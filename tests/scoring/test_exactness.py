"""A score is the model's own one-row forward pass, whatever the batch, the order or the neighbours."""

import numpy as np
import pytest
import torch
import transformers

from pmdc.scoring.engine.passes import PACKABLE
from tests.scoring.calling import (
    PROMPTS,
    QUESTIONS,
    RESPONSES,
    assert_same,
    load,
    own_model,
    own_scores,
    scores,
)
from tests.support.tiny_models import (
    DECODERS,
    ENCODERS,
    save,
    save_classifier,
    tiny_config,
    tiny_model,
    tiny_tokenizer,
)

FUSED, SHARED, SORTED = "shared prefixes, fused", "shared prefixes", "sorted batches"
FASTEST = {"llama": FUSED, "qwen3": FUSED, "mistral": FUSED, "gemma2": SHARED, "gpt2": SHARED}
OTHER_DECODERS = sorted(PACKABLE - set(DECODERS) - {"granite"})  # it has no classifier class


@pytest.mark.parametrize("architecture", DECODERS + ENCODERS)
def test_scores_do_not_depend_on_batch_order_or_neighbours(tmp_path, architecture):
    folder = save_classifier(tmp_path, architecture)
    expected, model = own_scores(folder), load(folder)
    [engine] = model.engines
    assert engine.chosen.name == FASTEST.get(architecture, SORTED)
    rng = np.random.default_rng(0)
    for engine.batch_tokens in (1, 64, 300, 100_000):
        for count in (len(expected), 5):
            rows = rng.permutation(len(expected))[:count]
            found = model.score([QUESTIONS[i] for i in rows], [RESPONSES[i] for i in rows])
            np.testing.assert_allclose(found, expected[rows], rtol=0, atol=min(1e-4, 1e-3 * expected.std()))


@pytest.mark.parametrize("architecture", DECODERS)
def test_the_passes_that_a_model_could_fall_back_to_are_exact_too(tmp_path, architecture):
    folder = save_classifier(tmp_path, architecture)
    expected, model = own_scores(folder), load(folder)
    [engine] = model.engines
    for option in [*engine._passes.faster(), engine._passes.one_row]:
        engine.chosen = option
        assert_same(model.score(QUESTIONS, RESPONSES), expected)


@pytest.mark.parametrize("architecture", OTHER_DECODERS)
def test_every_architecture_listed_for_shared_prefixes_is_exact_with_them(tmp_path, architecture):
    folder = save_classifier(tmp_path, architecture)
    model = load(folder)
    assert model.engines[0].chosen.shares_prefixes
    assert_same(model.score(QUESTIONS, RESPONSES), own_scores(folder))


@pytest.mark.parametrize("architecture", ["mistral", "qwen2", "gemma2", "mixtral", "phi3", "gemma3_text"])
def test_a_window_longer_than_the_self_checks_rows_is_still_applied(tmp_path, architecture):
    folder = save_classifier(tmp_path, architecture, sliding_window=100)
    expected = own_scores(folder)
    unwindowed = own_scores(folder, own_model(folder, sliding_window=10_000))
    assert np.abs(expected - unwindowed).max() > 0.01 * expected.std()
    assert_same(scores(folder), expected)


def test_biases_and_scaled_rotations_are_kept_by_the_fused_pass(tmp_path):
    rope = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 128, "rope_theta": 1e4}
    folder = save_classifier(tmp_path, attention_bias=True, mlp_bias=True, rope_parameters=rope)
    model = load(folder)
    assert model.engines[0].chosen.name == FUSED
    assert_same(model.score(QUESTIONS, RESPONSES), own_scores(folder))


def test_an_architecture_that_cannot_share_prefixes_gets_sorted_batches(tmp_path):
    folder = save_classifier(tmp_path, "bloom")  # its positions are a bias inside its own attention
    model = load(folder)
    assert model.engines[0].chosen.name == SORTED
    assert_same(model.score(QUESTIONS, RESPONSES), own_scores(folder))


def test_a_rotation_that_depends_on_the_longest_row_gets_no_batches(tmp_path):
    rope = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [4.0] * 4, "rope_theta": 1e4}
    folder = save_classifier(tmp_path, "phi3", rope_parameters=rope, original_max_position_embeddings=100)
    assert_same(scores(folder), own_scores(folder))


def test_a_soft_cap_is_applied_where_the_default_kernel_would_drop_it(tmp_path):
    folder = save_classifier(tmp_path, "gemma2")
    capped = own_scores(folder)
    uncapped = own_scores(folder, own_model(folder, attn_logit_softcapping=None))
    assert np.abs(capped - uncapped).max() > 0.05 * capped.std()
    model = load(folder)
    assert_same(model.score(QUESTIONS, RESPONSES), capped)
    assert model.preflight(PROMPTS, RESPONSES).noise < 1e-3 * capped.std()


@pytest.mark.parametrize("architecture", ["llama", "gpt2", "bloom"])
def test_a_model_with_no_pad_token_scores_a_batch_as_it_scores_single_rows(tmp_path, architecture):
    folder = save_classifier(
        tmp_path, architecture, pad_token_id=None, tokenizer=tiny_tokenizer(pad_token=None)
    )
    model = load(folder)
    assert model.engines[0].chosen.name != "one row at a time"
    assert_same(model.score(QUESTIONS, RESPONSES), own_scores(folder))


def test_a_long_neighbour_moves_no_score_when_the_tokenizer_pads_on_the_left(tmp_path):
    tokenizer = tiny_tokenizer()
    tokenizer.padding_side = "left"
    model = load(save_classifier(tmp_path, "gpt2", tokenizer=tokenizer))  # its positions are absolute
    [alone] = model.score(["Why?"], ["Because."])
    assert model.score(["Why?"] * 2, ["Because.", "No. " * 90])[0] == pytest.approx(alone, abs=1e-5)


class TestPadEqualToEos:
    @pytest.fixture
    def folder(self, tmp_path):
        return save_classifier(tmp_path, pad_token_id=2, tokenizer=tiny_tokenizer(pad_token="</s>"))

    def test_the_prompts_closing_token_is_not_pooled(self, folder):
        one, other = load(folder).score(["Why?"] * 2, ["Because.", "No."])
        assert abs(one - other) > 0.01

    def test_by_default_the_closing_token_is_skipped_as_transformers_skips_it(self, folder):
        assert_same(scores(folder), own_scores(folder))
        assert load(folder).preflight(PROMPTS, RESPONSES).facts["pooled token"].startswith("'.'")

    def test_last_pooling_reads_the_closing_token_as_other_trainers_do(self, folder):
        at_the_end = own_scores(folder, own_model(folder, pad_token_id=None))
        assert np.abs(at_the_end - own_scores(folder)).max() > 0.01
        assert_same(scores(folder, pooling="last"), at_the_end)


@pytest.mark.parametrize("inner_pad", [None, 0])
def test_a_nested_text_config_scores_a_batch_as_it_scores_single_rows(tmp_path, inner_pad):
    vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.Gemma3Config(
        text_config=tiny_config("gemma3_text", pad_token_id=inner_pad).to_dict(),
        vision_config=vision | {"image_size": 8, "patch_size": 4},
        mm_tokens_per_image=4,
        num_labels=1,
    )
    config.pad_token_id = 2  # where a trainer sets it, and the model does not look
    folder = save(tmp_path, tiny_model(transformers.AutoModelForSequenceClassification, config))
    assert_same(scores(folder), own_scores(folder))


def test_a_published_cross_encoder_matches_its_own_forward_pass():
    name = "cross-encoder/ms-marco-MiniLM-L6-v2"
    try:
        reference = own_model(name)
    except OSError:
        pytest.skip(f"{name} is not cached, and the hub cannot be reached")
    assert reference.dtype == torch.float32
    assert_same(scores(name), own_scores(name, reference))
