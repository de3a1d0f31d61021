"""Checkpoints share a base and a tokenizer in one process, and nothing of one reaches the next."""

import shutil

import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from tokenizers import normalizers

from pmdc import ModelError
from pmdc.core import warm
from pmdc.core.memo import Memo
from pmdc.scoring import shared_bases, shared_tokenizers, weights
from tests.scoring.calling import (
    QUESTIONS,
    RESPONSES,
    assert_same,
    encoder,
    load,
    own_model,
    own_scores,
    spec,
)
from tests.support.tiny_models import CHAT_TEMPLATE, save_causal_lm, save_classifier, tiny_tokenizer

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:peft")


@pytest.fixture(autouse=True)
def loads(monkeypatch):
    """The checkpoints whose weights were read."""
    names, read = [], weights._from_pretrained
    monkeypatch.setattr(weights, "_from_pretrained", lambda c, *rest: names.append(c.name) or read(c, *rest))
    monkeypatch.setattr(shared_tokenizers, "_latest", {})
    yield names
    warm.keep_for(None)


def save_adapter(folder, base, seed, task="SEQ_CLS", targets=("q_proj", "up_proj"), labels=1, **settings):
    torch.manual_seed(seed)
    auto_class = "AutoModelForCausalLM" if task == "CAUSAL_LM" else "AutoModelForSequenceClassification"
    config = peft.LoraConfig(task_type=task, r=2, target_modules=targets, init_lora_weights=False, **settings)
    model = peft.get_peft_model(own_model(base, auto_class, num_labels=labels), config)
    for name, parameter in model.named_parameters():
        if "modules_to_save" in name:
            parameter.data.normal_()
    model.save_pretrained(folder)
    return folder


def in_worker(folder, **settings):
    made = spec(folder, **settings)
    made.fingerprint(Memo())
    warm.keep_for(made.shared_base())
    return made.load()


def scored(model):
    return model.score(QUESTIONS, RESPONSES).tolist()


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_adapters_of_a_kept_base_score_to_the_bit_as_they_do_alone(tmp_path, language_model, loads, dtype):
    unlike = [
        {},
        {"targets": ["v_proj", "embed_tokens"], "modules_to_save": ["norm"]},
        {"targets": "all-linear", "use_dora": True},
        {"targets": ["down_proj"]},
    ]
    folders = [save_adapter(tmp_path / str(n), language_model, n, **each) for n, each in enumerate(unlike)]
    alone = [scored(load(folder, dtype=dtype)) for folder in folders]
    assert len(set(map(tuple, alone))) == len(folders)
    loads.clear()
    models = [in_worker(folder, dtype=dtype) for folder in folders + folders[::-1]]  # all alive at once
    assert [scored(model) for model in models] == alone + alone[::-1]
    assert loads == [str(language_model)]


def test_an_adapter_without_a_head_never_gets_the_last_ones(tmp_path, language_model, llama):
    in_worker(save_adapter(tmp_path / "whole", language_model, 0))
    with pytest.raises(ModelError, match=r"lacks score\.weight"):
        in_worker(save_adapter(tmp_path / "headless", language_model, 1, task=None))

    headless = save_adapter(tmp_path / "under the base's head", llama, 1, task=None)
    alone = scored(load(headless))
    in_worker(save_adapter(tmp_path / "own head", llama, 0))
    assert scored(in_worker(headless)) == alone


def test_an_adapter_that_fails_halfway_leaves_the_base_whole(tmp_path, language_model):
    good, bad = (save_adapter(tmp_path / str(seed), language_model, seed) for seed in (0, 1))
    tensors = load_file(bad / "adapter_model.safetensors")
    tensors.pop(next(key for key in tensors if "lora_B" in key))
    save_file(tensors, bad / "adapter_model.safetensors")
    alone = scored(load(good))
    with pytest.raises(ModelError, match="does not fit its base"):
        in_worker(bad)
    assert scored(in_worker(good)) == alone


def test_another_head_width_or_an_overwritten_base_is_loaded_anew(tmp_path, loads):
    base = save_causal_lm(tmp_path / "base")
    one, three = save_adapter(tmp_path / "1", base, 0), save_adapter(tmp_path / "3", base, 1, labels=3)
    alone = scored(load(three, label=2))
    before = scored(in_worker(one))
    assert scored(in_worker(three, label=2)) == alone
    in_worker(one)
    save_causal_lm(base, seed=1)
    after = scored(in_worker(one))
    warm.keep_for(None)
    assert before != after == scored(load(one))


def test_a_dpo_reference_is_copied_from_the_policys_base(tmp_path, language_model, loads):
    policy = save_adapter(tmp_path, language_model, 0, task="CAUSAL_LM")
    settings = {"kind": "dpo", "reference": str(language_model)}
    alone = scored(load(policy, **settings))
    loads.clear()
    assert scored(in_worker(policy, **settings)) == alone
    assert len(loads) == 1


def test_a_base_is_kept_only_in_a_worker_with_room_and_only_for_its_group(
    tmp_path, language_model, llama, monkeypatch
):
    adapter = save_adapter(tmp_path, language_model, 0)
    load(adapter)
    assert not warm.kept()
    in_worker(adapter)
    assert warm.kept()
    in_worker(llama)
    assert not warm.kept()
    monkeypatch.setattr(shared_bases, "free_bytes", lambda device: 100_000)
    in_worker(adapter)
    assert not warm.kept()


def test_a_text_is_tokenised_once_for_checkpoints_that_share_a_tokenizer(tmp_path, llama, monkeypatch):
    other = save_classifier(tmp_path, seed=1)
    expected, texts, call = own_scores(other), [], transformers.PreTrainedTokenizerBase.__call__
    scored(load(llama))

    def watched(tokenizer, text, **options):
        texts.append(text)
        return call(tokenizer, text, **options)

    monkeypatch.setattr(transformers.PreTrainedTokenizerBase, "__call__", watched)
    assert_same(scored(load(other)), expected)
    assert not texts
    load(other).score(["Why?"], ["Because."])
    assert len(texts) == 1


@pytest.mark.parametrize("change", ["template", "vocabulary"])
def test_a_tokenizer_that_was_overwritten_is_not_taken_for_the_old_one(tmp_path, llama, change):
    folder = shutil.copytree(llama, tmp_path / "model")
    before = scored(load(folder))
    tokenizer = tiny_tokenizer(CHAT_TEMPLATE + "!" * (change == "template"))
    if change == "vocabulary":
        tokenizer.backend_tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.save_pretrained(folder)
    after = scored(load(folder))
    assert after != before
    assert_same(after, own_scores(folder))


def test_one_models_changes_to_its_tokenizer_stay_its_own(llama):
    mine = encoder(llama).tokenizer
    mine.chat_template, mine.pad_token = "{{ 1 }}", "</s>"
    theirs = encoder(llama).tokenizer
    assert (theirs.chat_template, theirs.pad_token) == (CHAT_TEMPLATE, "<pad>")
    assert theirs.backend_tokenizer is mine.backend_tokenizer
    assert encoder(llama, encoding="pair").tokenizer.backend_tokenizer is not mine.backend_tokenizer
