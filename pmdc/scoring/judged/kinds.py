"""The kinds that `pmdc.scoring.kinds` takes from this package."""

from pmdc.scoring.judged.gated import GatedModelSpec
from pmdc.scoring.judged.rated import AnthropicRater, OpenAIRater, TransformersRater

JUDGED_KINDS = (OpenAIRater, AnthropicRater, TransformersRater, GatedModelSpec)
