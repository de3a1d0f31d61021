# A tournament of published reward models, for GPUs with 24 GB or more, each of which holds one model at a time.
# Put your prompts in prompts.jsonl and choose your judge. `pmdc check` then shows how each model is called,
# and `pmdc plan` what a run would cost. Enter your own checkpoint with `pmdc add NAME FOLDER`.
pool:
  sources:
    - path: prompts.jsonl

candidates:
  # Best of all are rollouts of the policy that the reward model will train:
  # rollouts: {kind: file, path: rollouts.jsonl}
  qwen: {kind: transformers, model: Qwen/Qwen3-4B-Instruct-2507, samples: 3, max_tokens: 1024, gpus: 1}
  olmo: {kind: transformers, model: allenai/OLMo-2-1124-7B-Instruct, samples: 1, max_tokens: 1024, gpus: 1}

reward_models:
  # One strong family at two sizes, and two models that others trained on other data.
  skywork-8b: {kind: classifier, model: Skywork/Skywork-Reward-V2-Llama-3.1-8B, gpus: 1}
  skywork-1.7b: {kind: classifier, model: Skywork/Skywork-Reward-V2-Qwen3-1.7B, gpus: 1}
  ai2-8b: {kind: classifier, model: allenai/Llama-3.1-8B-Instruct-RM-RB2, gpus: 1}
  grm-3b: {kind: classifier, model: Ray2333/GRM-Llama3.2-3B-rewardmodel-ft, gpus: 1}
  longest: {kind: length}
  # ours: {kind: classifier, model: checkpoints/step-*, latest: 3, gpus: 1}

selection: {k: 10}        # pairs for each two models
estimate: {budget: 400}   # further labels, for the accuracy ranking

oracle:
  kind: openai            # or any compatible server: add base_url
  model: gpt-4.1
  api_key_env: OPENAI_API_KEY
  # prices: {input: 2, output: 8}   # yours, for a million tokens

cap: {calls: 1200}        # for one run; a pair takes two calls

ray: {wait_seconds: 900}  # for a cluster that has to start its GPU nodes

nightly: {cron: "0 2 * * *", timezone: UTC, prompts: 1000}
