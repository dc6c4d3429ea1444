version: 1
project: tool-agent
dataset: cases.jsonl
models:
  thinker: {provider: openai, model: gpt-4o-mini, max_tokens: 200}
system:
  name: calculating-agent
  callable: app:answer
  models: [thinker]
evaluators:
  - {type: exact_match, criterion: right_total}
budget: {model_calls: 200}
