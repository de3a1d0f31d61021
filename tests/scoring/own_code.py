"""Copied into a checkpoint as its remote code: a gated mix of objectives, pooled before the first pad."""

from dataclasses import dataclass

import torch
from transformers import LlamaModel, LlamaPreTrainedModel
from transformers.utils import ModelOutput


@dataclass
class Rewards(ModelOutput):
    rewards: torch.Tensor = None
    score: torch.Tensor = None


class GatedRewardModel(LlamaPreTrainedModel):
    def __init__(self, config):
        super().__init__(config)
        self.model = LlamaModel(config)
        self.objectives = torch.nn.Linear(config.hidden_size, 3)
        self.gate = torch.nn.Linear(config.hidden_size, 3)
        self.post_init()

    def forward(self, input_ids, attention_mask=None):
        hidden = self.model(input_ids, attention_mask=attention_mask).last_hidden_state
        rows, headers = torch.arange(len(hidden)), input_ids == self.config.header_token_id
        if not headers.any(1).all():
            raise ValueError("no assistant header")
        last = (input_ids == self.config.pad_token_id).int().argmax(1) - 1
        if self.config.ignores_padding:
            last = -1
        rewards = self.objectives(hidden[rows, last])
        gate = self.gate(hidden[rows, headers.int().argmax(1)]).softmax(-1)
        return Rewards(rewards, (rewards * gate).sum(-1))
