version: 1
project: handbook-bot
dataset: cases.jsonl
system:
  name: handbook-bot
  callable: handbook_bot.app:answer
  files: [pages]
  providers:
    - {provider: openai, models: [gpt-4o-mini]}
evaluators:
  - {type: exact_match, criterion: right_page, field: page}
  - {type: contains, criterion: right_fact, field: text, casefold: true}
budget: {model_calls: 50}
