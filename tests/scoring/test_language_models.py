"""The kinds that read many positions of a row: dpo, confidence and process."""

import numpy as np
import pytest
import torch
import transformers

from pmdc import InputError, ModelError
from pmdc.scoring.confidence import answer_span
from tests.scoring.calling import (
    PROMPTS,
    QUESTIONS,
    RESPONSES,
    assert_same,
    chat,
    fingerprint,
    load,
    own_model,
    scores,
    spec,
)
from tests.support.tiny_models import DECODERS, save, save_causal_lm, tiny_config, tiny_model, tiny_tokenizer

CAUSAL = "AutoModelForCausalLM"


def prompt_ids(tokenizer, question):
    return tokenizer.apply_chat_template(chat(question, "")[:1], add_generation_prompt=True)["input_ids"]


@torch.no_grad()
def log_probabilities(folder, rows):
    """For each row, of its response's tokens and then of its end of turn."""
    model, tokenizer, found = own_model(folder, CAUSAL), tiny_tokenizer(), []
    for question, response in rows:
        ids = tokenizer.apply_chat_template(chat(question, response), return_tensors="pt")["input_ids"]
        every = model(ids).logits[0, :-1].log_softmax(-1).gather(1, ids[0, 1:, None])[:, 0]
        found.append(every[len(prompt_ids(tokenizer, question)) - 1 :].numpy())
    return found


def own_dpo(policy, reference):
    rows = list(zip(QUESTIONS, RESPONSES, strict=True))
    pairs = zip(log_probabilities(policy, rows), log_probabilities(reference, rows), strict=True)
    return np.array([ours.sum() - theirs.sum() for ours, theirs in pairs])


class TestDpo:
    @pytest.mark.parametrize("architecture", [*DECODERS, "granite"])
    def test_the_score_is_the_responses_log_probability_ratio(self, tmp_path, architecture):
        scaled = {"logits_scaling": 3.0, "residual_multiplier": 0.5} if architecture == "granite" else {}
        policy, reference = (
            save_causal_lm(tmp_path / f"{n}", architecture, seed=n, **scaled) for n in (1, 2)
        )
        model = load(policy, "dpo", reference=str(reference))
        assert all(engine.chosen.shares_prefixes for engine in model.engines)
        assert_same(model.score(QUESTIONS, RESPONSES), own_dpo(policy, reference))

    def test_the_reference_is_required_and_cannot_be_the_policy(self, language_model):
        with pytest.raises(InputError, match="reference: this key is required"):
            spec(language_model, "dpo")
        with pytest.raises(ModelError, match="is its own reference"):
            load(language_model, "dpo", reference=str(language_model))

    def test_a_changed_reference_changes_the_fingerprint(self, language_model, tmp_path):
        found = {
            fingerprint(language_model, "dpo", reference=str(save_causal_lm(tmp_path, seed=seed)))
            for seed in (1, 2)
        }
        assert len(found) == 2

    def test_a_reference_with_another_vocabulary_is_refused(self, language_model, tmp_path):
        other = tiny_tokenizer().train_new_from_iterator(["zzz qqq zqz"], 270, new_special_tokens=["<new>"])
        with pytest.raises(ModelError, match="different vocabularies"):
            load(language_model, "dpo", reference=str(save_causal_lm(tmp_path, seed=1, tokenizer=other)))

    def test_an_adapter_is_scored_against_its_base(self, language_model, tmp_path):
        import peft

        config = peft.LoraConfig(task_type="CAUSAL_LM", target_modules=["v_proj"], init_lora_weights=False)
        trained = peft.get_peft_model(own_model(language_model, CAUSAL), config)
        trained.save_pretrained(tmp_path / "adapter")
        expected = own_dpo(save(tmp_path / "merged", trained.merge_and_unload()), language_model)
        assert_same(scores(tmp_path / "adapter", "dpo", reference=str(language_model)), expected)


class TestConfidence:
    @pytest.mark.parametrize(
        ("response", "answer"),
        [
            ("So \\boxed{1} or rather \\boxed{\\frac{1}{2}}.", "\\frac{1}{2}"),
            ("3 + 4\n#### 7", "7"),
            ("The answer is 3. No, the answer is 2.5. Done.", "2.5"),
            ("**Answer:** Paris\r\nBecause.", "Paris"),
            ("Paris", None),
            ("\\boxed{unclosed", None),
        ],
    )
    def test_the_answer_is_the_last_one_announced(self, response, answer):
        span = answer_span(response)
        assert (span and response[slice(*span)]) == answer

    def test_the_score_is_the_mean_probability_of_the_answers_tokens(self, language_model):
        responses = ["So \\boxed{789}.", "So 789", ""]
        boxed, plain, empty = log_probabilities(language_model, [("Why?", text) for text in responses])
        expected = [np.exp(values).mean() for values in (boxed[-6:-3], plain[:-1], empty)]
        assert_same(load(language_model, "confidence").score(["Why?"] * 3, responses), expected)
        whole = load(language_model, "confidence", span="response").score(["Why?"], responses[:1])
        assert whole[0] == pytest.approx(np.exp(boxed[:-1]).mean(), rel=1e-4)

    def test_the_answer_is_found_after_the_prompt_was_shortened(self, language_model):
        turns, response = [*chat("x" * 80, "old"), *chat("Why?", "")[:1]], "So \\boxed{789}."
        cut, short = load(language_model, "confidence", max_tokens=64).score([turns, "Why?"], [response] * 2)
        assert cut == pytest.approx(short, rel=1e-4)


class TestProcess:
    SOLUTIONS = ("1 + 1\n\n= 2\n\n\n\nSo 2.", "1 + 1\n\n= 3", "5", "")

    @pytest.fixture(scope="class")
    @staticmethod
    def tagger(tmp_path_factory):
        model = tiny_model(transformers.AutoModelForTokenClassification, tiny_config("qwen2", num_labels=2))
        return save(tmp_path_factory.mktemp("tagger"), model)

    @torch.no_grad()
    def step_chances(self, model, outputs):
        tokenizer, found = tiny_tokenizer(), []
        for solution in self.SOLUTIONS:
            marked = "".join(f"{step}<|step|>" for step in solution.split("\n\n") if step) or "<|step|>"
            ids = tokenizer.apply_chat_template(chat("Why?", marked), return_tensors="pt")["input_ids"]
            at_marks = model(ids).logits[ids == tokenizer.convert_tokens_to_ids("<|step|>")]
            found.append(at_marks[:, outputs].softmax(-1)[:, 1].numpy())
        return found

    @pytest.mark.parametrize(
        ("name", "reduce"), [("min", np.min), ("product", np.prod), ("last", lambda steps: steps[-1])]
    )
    def test_a_token_classifiers_steps_are_reduced(self, tagger, name, reduce):
        steps = self.step_chances(own_model(tagger, "AutoModelForTokenClassification"), [0, 1])
        model = load(tagger, "process", step_token="<|step|>", reduce=name)
        assert_same(model.score(["Why?"] * 4, self.SOLUTIONS), [reduce(chances) for chances in steps])

    def test_a_language_models_good_token_is_set_against_its_bad_one(self, language_model):
        verdicts = tiny_tokenizer().convert_tokens_to_ids(["-", "+"])
        steps = self.step_chances(own_model(language_model, CAUSAL), verdicts)
        model = load(language_model, "process", step_token="<|step|>", good_token="+", bad_token="-")
        assert_same(model.score(["Why?"] * 4, self.SOLUTIONS), [chances.min() for chances in steps])

    def test_named_outputs_need_a_label(self, tmp_path):
        config = tiny_config("qwen2", id2label={0: "right", 1: "wrong"})
        folder = save(tmp_path, tiny_model(transformers.AutoModelForTokenClassification, config))
        with pytest.raises(ModelError, match=r"Set `label`.*right, wrong"):
            load(folder, "process", step_token="<|step|>")
        right, wrong = (
            load(folder, "process", step_token="<|step|>", label=label).score(["Why?"], ["So."])[0]
            for label in ("right", "wrong")
        )
        assert right + wrong == pytest.approx(1)

    def test_a_first_step_that_passes_the_limit_leaves_the_row_unscorable(self, tagger):
        model = load(tagger, "process", step_token="<|step|>", max_tokens=48)
        none, some = model.score_rows(PROMPTS[:2], ["7" * 99, "7\n\n" + "7" * 99])
        assert none.problem == "it has no token to score"
        assert some.truncated_key
