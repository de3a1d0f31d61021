import json
import statistics
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers

from pmdc.core.errors import ModelError
from pmdc.core.memo import Memo
from pmdc.llm.chat import Call
from pmdc.llm.checkpoints import resolve
from pmdc.llm.decoding import Decoder
from pmdc.llm.engine import attention, continuous, runner
from pmdc.llm.engine.requests import Request
from pmdc.llm.engine.sampling import SeededSampler
from tests.oracles.judges import judging, pair
from tests.support import tiny_models

QUESTIONS = ["Paris?", "What is the capital of France? Two and two make", "yes", "Paris?"]


def decoder(folder, max_tokens=12, batch_size=128):
    return Decoder(resolve(str(folder), None, Memo()), "auto", max_tokens, 1.0, batch_size)


def watch_tokens(model, on_tokens):
    embeddings = model.generator.model.get_input_embeddings()
    embeddings.register_forward_pre_hook(lambda _, inputs: on_tokens(inputs[0]))


@pytest.fixture(params=["continuous batching", "padded batches"])
def batching(request, monkeypatch):
    if request.param == "continuous batching":
        monkeypatch.setattr(continuous, "FASTER_ON", ("cpu",))
    return request.param


def calls(questions, temperature):
    return [Call("", [{"role": "user", "content": q}], temperature, seed) for seed, q in enumerate(questions)]


def save_seq2seq(folder):
    tokenizer = tiny_models.tiny_tokenizer(chat_template=None)
    config = transformers.T5Config(
        vocab_size=len(tokenizer), d_model=32, d_kv=8, d_ff=48, num_layers=2, num_heads=4,
        pad_token_id=0, eos_token_id=2, decoder_start_token_id=0, initializer_factor=3.0,
    )  # fmt: skip
    return tiny_models.save(
        folder, tiny_models.tiny_model(transformers.AutoModelForSeq2SeqLM, config), tokenizer
    )


@pytest.mark.parametrize("architecture", ["llama", "gpt2", "mistral", "t5"])
def test_a_batch_decodes_as_transformers_decodes_each_row(tmp_path, architecture, batching):
    seq2seq = architecture == "t5"
    folder = save_seq2seq(tmp_path) if seq2seq else tiny_models.save_causal_lm(tmp_path, architecture)
    family = transformers.AutoModelForSeq2SeqLM if seq2seq else transformers.AutoModelForCausalLM
    model, tokenizer = family.from_pretrained(folder), transformers.AutoTokenizer.from_pretrained(folder)
    expected = []
    for call in calls(QUESTIONS, 0):
        if seq2seq:
            inputs = tokenizer(call.messages[0]["content"], return_tensors="pt")
        else:
            inputs = tokenizer.apply_chat_template(
                call.messages, add_generation_prompt=True, return_tensors="pt"
            )
        tokens = model.generate(**inputs, max_new_tokens=12, do_sample=False)[0]
        written = tokens[1 if seq2seq else inputs["input_ids"].shape[1] :]
        expected.append(tokenizer.decode(written, skip_special_tokens=True).strip())
    assert len(set(expected)) > 1
    assert [reply.text for reply in decoder(folder).answer(calls(QUESTIONS, 0))] == expected


def test_a_sample_does_not_depend_on_its_neighbours_even_as_they_finish(tmp_path, batching):
    model = decoder(tiny_models.save_causal_lm(tmp_path, eos_token_id=list(range(2, 20))), batch_size=5)
    assert (model.generator.batching.name, model.warnings) == (batching, [])
    asked = calls(QUESTIONS * 3, 1.0)
    together = model.answer(asked)
    assert together == [model.answer([call])[0] for call in asked]
    assert len({reply.output_tokens for reply in together}) > 3
    assert {reply.status for reply in together} == {"complete", "cut_off"}


def test_a_state_space_models_sample_does_not_depend_on_its_neighbours(tmp_path):
    tokenizer = tiny_models.tiny_tokenizer()
    config = transformers.MambaConfig(
        vocab_size=len(tokenizer), hidden_size=32, num_hidden_layers=2, state_size=4, initializer_range=0.3
    )
    weights = tiny_models.tiny_model(transformers.AutoModelForCausalLM, config)
    model, asked = decoder(tiny_models.save(tmp_path, weights, tokenizer)), calls(QUESTIONS, 1.0)
    assert model.answer(asked) == [model.answer([call])[0] for call in asked]


def test_a_prompt_beyond_the_context_fails_alone(tmp_path):
    replies = decoder(tiny_models.save_causal_lm(tmp_path)).answer(calls(["z" * 600, "yes"], 0))
    assert [reply.status for reply in replies] == ["rejected", "cut_off"]


def test_a_model_that_cannot_generate_is_refused(tmp_path):
    with pytest.raises(ModelError, match=r"lacks the weight lm_head\.weight"):
        decoder(tiny_models.save_classifier(tmp_path))


@pytest.mark.parametrize(("top_p", "expected"), [(1.0, [0.5, 0.3, 0.15, 0.05]), (0.7, [0.625, 0.375, 0, 0])])
def test_tokens_are_drawn_with_their_chances(top_p, expected):
    tokens, draws = [3, 300, 301, 599], 4000
    logits = torch.full((draws, 600), -50.0)
    logits[:, tokens] = 2 * torch.tensor([0.5, 0.3, 0.15, 0.05]).log()
    requests = [Request((1,), 1, 2.0, seed) for seed in range(draws)]
    drawn = SeededSampler("", requests, top_p).draw(requests, logits).argmax(-1)
    assert np.bincount(drawn, minlength=600)[tokens] / draws == pytest.approx(expected, abs=0.025)


def test_a_local_judge_that_rambles_gives_invalid_verdicts_and_makes_no_call(tmp_path):
    folder = tiny_models.save_causal_lm(tmp_path / "model", max_position_embeddings=2048)
    run = judging(tmp_path, {"kind": "transformers", "model": str(folder), "max_tokens": 4}, calls=0)
    verdicts = run.judge([pair()])
    assert verdicts["outcome"].to_list() == ["invalid"]
    assert "raise `max_tokens`" in verdicts["reason"][0]


def test_the_checkpoints_own_sampling_settings_are_not_used(tmp_path):
    folder, asked = tiny_models.save_causal_lm(tmp_path), calls(QUESTIONS, 1.0)
    plain = decoder(folder).answer(asked)
    settings = transformers.GenerationConfig.from_pretrained(folder)
    settings.update(do_sample=True, top_k=2, repetition_penalty=5.0, num_beams=2, max_new_tokens=2)
    settings.save_pretrained(folder)
    assert decoder(folder).answer(asked) == plain


def test_a_row_stops_at_the_end_of_the_context_while_its_neighbours_go_on(tmp_path, batching):
    model = decoder(tiny_models.save_causal_lm(tmp_path, "gpt2", max_position_embeddings=40), max_tokens=30)
    asked = calls(["z" * 25, "yes", "z" * 25], 0) + calls(["yes"], 1.0)
    together = model.answer(asked)
    assert together == [model.answer([call])[0] for call in asked]
    assert together[0].input_tokens + together[0].output_tokens == 40
    assert together[1].output_tokens > together[0].output_tokens


def test_samples_share_their_prompts_forward_pass_and_finished_rows_leave_the_batch(tmp_path, batching):
    model = decoder(tiny_models.save_causal_lm(tmp_path, eos_token_id=list(range(2, 20))), max_tokens=60)
    read = []
    watch_tokens(model, lambda ids: read.append(ids.numel()))
    replies = model.answer(calls([QUESTIONS[1]] * 16, 1.0))
    assert sum(read) <= replies[0].input_tokens + sum(reply.output_tokens + 3 for reply in replies)


def test_first_token_probabilities_are_the_models_own(tmp_path):
    folder = tiny_models.save_causal_lm(tmp_path)
    [call] = calls(QUESTIONS[:1], 0)
    [reply] = decoder(folder).answer([replace(call, wants_probabilities=True)])
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    inputs = tokenizer.apply_chat_template(call.messages, add_generation_prompt=True, return_tensors="pt")
    chances = transformers.AutoModelForCausalLM.from_pretrained(folder)(**inputs).logits[0, -1].softmax(-1)
    assert sum(json.loads(reply.text).values()) == pytest.approx(chances.topk(20).values.sum().item())
    assert next(iter(json.loads(reply.text))) == tokenizer.decode([chances.argmax()])


@pytest.mark.parametrize("architecture", sorted(continuous.CONTINUOUS))
def test_continuous_batching_has_each_listed_architectures_own_logits_on_long_rows(architecture):
    config = tiny_models.tiny_config(architecture)
    model = tiny_models.tiny_model(transformers.AutoModelForCausalLM, config).eval()
    generator = runner.Generator(model, frozenset(), 1.0, 4, as_on_gpu=True)
    assert (generator.batching.name, generator.fell_back) == ("continuous batching", None)
    long = tuple(np.random.default_rng(0).integers(5, 60, 150).tolist())
    prompts = [long, long, long[:70], long[:100] + long[:9], (7,)]
    requests = [Request(prompt, 40 - 5 * seed, 1.0, seed) for seed, prompt in enumerate(prompts)]
    assert runner.drift(model, generator.batching, requests, generator.limits) < 1e-3


def test_a_waiting_row_starts_as_soon_as_another_ends(tmp_path):
    model, steps = decoder(tiny_models.save_causal_lm(tmp_path), batch_size=2), []
    watch_tokens(model, steps.append)
    requests = [Request((5 + row,), room) for row, room in enumerate([40, *[5] * 8])]
    written = continuous.ContinuousBatching(model.generator.model, frozenset(), 1.0)
    assert len(list(written.write(requests, model.generator.limits))) == 9
    assert len(steps) <= 45  # batches of two would take 60


def test_running_out_of_memory_shrinks_the_batch_and_changes_no_sample(tmp_path, batching):
    folder, asked = tiny_models.save_causal_lm(tmp_path), calls([*QUESTIONS * 2, "z" * 200], 1.0)
    expected, model = decoder(folder).answer(asked), decoder(folder)
    # A real failure of the allocator.
    watch_tokens(model, lambda ids: torch.empty(1 << 60, dtype=torch.uint8) if ids.numel() > 60 else None)
    *others, longest = model.answer(asked)
    assert others == expected[:-1] and all(reply.status != "rejected" for reply in others)
    if batching == "continuous batching":  # which reads a long prompt in parts
        assert longest == expected[-1]
    else:
        assert (longest.status, "out of memory" in longest.text) == ("rejected", True)


def test_the_batch_is_sized_by_the_memory_that_is_free(tmp_path, monkeypatch, batching):
    folder, asked, widths = tiny_models.save_causal_lm(tmp_path), calls(list("abcdefghijkl"), 1.0), []
    expected = decoder(folder).answer(asked)
    monkeypatch.setattr(runner, "free_bytes", lambda device: 200_000)
    model = decoder(folder)
    watch_tokens(model, lambda ids: widths.append(ids.numel()))
    assert model.answer(asked) == expected
    assert statistics.mode(widths) < 12


def test_continuous_batching_that_fails_its_self_check_gives_way_aloud(tmp_path, monkeypatch):
    monkeypatch.setattr(continuous, "FASTER_ON", ("cpu",))
    folder, asked, attend = tiny_models.save_causal_lm(tmp_path), calls(QUESTIONS, 1.0), attention._one_row
    expected = decoder(folder).answer(asked)
    monkeypatch.setattr(attention, "_one_row", lambda q, k, v, scale, window: attend(q, k, v, 1e-3, window))
    model = decoder(folder)
    assert "failed its self-check" in model.warnings[0] and model.answer(asked) == expected
