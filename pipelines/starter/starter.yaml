# A tournament that runs on any CPU, with no key and no server. Its contestants are small stand-ins,
# not reward models to ship: `pmdc init --preset gpu` writes a tournament of published ones.
pool:
  sources:
    - path: prompts.jsonl

candidates:
  smol:
    kind: transformers
    model: HuggingFaceTB/SmolLM2-135M-Instruct
    system: Answer in one short sentence.
    samples: 4
    max_tokens: 32

reward_models:
  # A search reranker: is the answer about the question?
  reranker: {kind: classifier, model: cross-encoder/ms-marco-MiniLM-L6-v2}
  # The implicit reward of a tuned model against its base.
  smol-dpo: {kind: dpo, model: HuggingFaceTB/SmolLM2-135M-Instruct, reference: HuggingFaceTB/SmolLM2-135M}
  # How sure the generator is of its own answer.
  smol-confidence: {kind: confidence, model: HuggingFaceTB/SmolLM2-135M-Instruct}
  # The baseline that every model should beat.
  longest: {kind: length}

selection: {k: 10}        # pairs for each two models
estimate: {budget: 100}   # further labels, for the accuracy ranking

oracle: {kind: reference} # checks each answer against its prompt's `reference`
