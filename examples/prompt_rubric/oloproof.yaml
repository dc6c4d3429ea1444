version: 1
project: prompt-rubric
dataset: cases.jsonl
models:
  writer: {provider: openai, model: gpt-4o-mini, max_tokens: 100}
  grader: {provider: openai, model: gpt-4o-mini, max_tokens: 200}
system:
  name: shop-assistant
  model: writer
  prompt_file: prompt.txt
evaluators:
  - {type: rubric_judge, criterion: faithful, model: grader, rubric_file: rubric.md}
budget: {model_calls: 200}
