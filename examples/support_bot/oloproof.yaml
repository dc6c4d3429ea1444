version: 1
project: support-bot
dataset: cases.jsonl
system:
  name: support-bot
  version: "1"
  component: system.wasm
  source: system/
evaluators:
  - {type: exact_match, criterion: exact_label, field: label}
