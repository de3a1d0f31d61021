"""Small randomly initialised checkpoints. Each `save_*` writes one to a folder, which it returns."""

import functools

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

CHAT_TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}<|{{ m.role }}|>\n{{ m.content }}{{ eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}<|assistant|>\n{% endif %}"
)
DECODERS = ("llama", "qwen3", "mistral", "gemma2", "gpt2")
ENCODERS = ("bert", "deberta-v2")

_SPECIAL = ["<pad>", "<s>", "</s>", "<|system|>", "<|user|>", "<|assistant|>", "<|reward|>", "<|step|>"]
_CORPUS = (
    "What is the capital of France? The answer is Paris. Two and two make four, so the answer is 4. yes no"
)
_WINDOW = {"sliding_window": 8}
_PECULIARITIES = {
    "mistral": _WINDOW,
    "mixtral": _WINDOW | {"num_local_experts": 2},
    "phi3": _WINDOW,
    "qwen2": _WINDOW | {"use_sliding_window": True, "max_window_layers": 1},
    "qwen3_moe": {"num_experts": 2, "num_experts_per_tok": 1, "moe_intermediate_size": 16},
    "gemma2": _WINDOW
    | {"attn_logit_softcapping": 1.0, "final_logit_softcapping": 2.0, "query_pre_attn_scalar": 4},
    "gemma3_text": _WINDOW | {"layer_types": ["sliding_attention", "full_attention"]},
    "deberta-v2": {"relative_attention": True, "pos_att_type": ["p2c", "c2p"], "pooler_hidden_size": 32},
}


@functools.cache
def _vocabulary():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(special_tokens=_SPECIAL, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator([_CORPUS], trainer)
    tokenizer.post_processor = processors.TemplateProcessing(
        single="<s> $A", pair="<s> $A </s> $B:1 </s>:1", special_tokens=[("<s>", 1), ("</s>", 2)]
    )
    return tokenizer.to_str()


def tiny_tokenizer(chat_template=CHAT_TEMPLATE, pad_token="<pad>", token_types=False):
    """Byte-level, so it reads any text. Like Llama's, it adds BOS although its template has one."""
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(_vocabulary()),
        bos_token="<s>",
        eos_token="</s>",
        pad_token=pad_token,
        chat_template=chat_template,
        model_input_names=["input_ids", "attention_mask"] + ["token_type_ids"] * token_types,
    )


def tiny_config(architecture="llama", **settings):
    defaults = {
        "vocab_size": len(tiny_tokenizer()),
        "hidden_size": 32,
        "intermediate_size": 48,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "max_position_embeddings": 512,
        "initializer_range": 0.2,  # large, so that attention is far from uniform and its faults show
        "pad_token_id": 0,
        "bos_token_id": 1,
        "eos_token_id": 2,
    }
    if architecture not in ("gpt2", "gpt_neox", "bloom", "roberta", *ENCODERS):
        defaults |= {"num_key_value_heads": 2, "head_dim": 8}
    peculiarities = _PECULIARITIES.get(architecture, {})
    return transformers.AutoConfig.for_model(architecture, **defaults | peculiarities | settings)


def tiny_model(auto_class, config, seed=0):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        model = auto_class.from_config(config)
        for name, parameter in model.named_parameters():
            if (
                parameter.ndim == 1 and "bias" not in name
            ):  # norms start as ones, which would hide their absence
                parameter.data += 0.2 * torch.randn_like(parameter)
            elif parameter.ndim == 1:
                parameter.data.normal_(std=0.1)
    return model.eval()


def save(folder, model, tokenizer=None):
    transformers.logging.disable_progress_bar()
    model.save_pretrained(folder)
    (tiny_tokenizer() if tokenizer is None else tokenizer).save_pretrained(folder)
    return folder


def save_classifier(folder, architecture="llama", *, seed=0, tokenizer=None, **settings):
    """A decoder gets a chat template; an encoder gets none, and so is pair-encoded."""
    if "id2label" not in settings:
        settings.setdefault("num_labels", 1)
    if tokenizer is None and architecture in ENCODERS:
        tokenizer = tiny_tokenizer(chat_template=None, token_types=architecture == "bert")
    config = tiny_config(architecture, **settings)
    return save(folder, tiny_model(transformers.AutoModelForSequenceClassification, config, seed), tokenizer)


def save_causal_lm(folder, architecture="llama", *, seed=0, tokenizer=None, **settings):
    config = tiny_config(architecture, **settings)
    return save(folder, tiny_model(transformers.AutoModelForCausalLM, config, seed), tokenizer)
