store: store
pool:
  sources:
    - path: prompts.jsonl
candidates:
  rollouts: {kind: file, path: responses.parquet}
  writer: {kind: openai, base_url: "SERVER", model: writer, revision: first}
reward_models:
  tiny: {kind: classifier, model: tiny}
  good: {kind: recorded, path: scores.parquet, model: good}
  longest: {kind: length}
selection: {k: 3}
estimate: {budget: 10}
ranking: {resamples: 100}
nightly: {prompts: 6}
oracle: {kind: openai, base_url: "SERVER", model: judge, revision: first}
