# The study in analysis/small-models: the four strategies on two local models and two tasks.
tasks:
  - {path: tasks/addition.csv, limit: 60}
  - tasks/reading
models:
  - {name: SmolLM2-135M, model: local/HuggingFaceTB/SmolLM2-135M-Instruct, max_tokens: 200}
  - {name: SmolLM2-360M, model: local/HuggingFaceTB/SmolLM2-360M-Instruct, max_tokens: 200}
strategies:
  - plain
  - xml
  - step-by-step
  - few-shot
