pool:
  sources:
  - path: prompts.jsonl
candidates:
  rollouts:
    kind: file
    path: responses.parquet
incumbent: fair
reward_models:
  good:
    kind: recorded
    path: scores.parquet
    model: good
  fair:
    kind: recorded
    path: scores.parquet
    model: fair
selection:
  k: 3
ranking:
  resamples: 100
oracle:
  kind: openai
  base_url: SERVER
  model: judge
  revision: first
store: store
estimate:
  budget: 10
nightly:
  prompts: 6
