version: 1
project: order-parser
dataset: cases.jsonl
system:
  name: order-parser
  component: dist/system.wasm
  source: system/
evaluators:
  - {type: exact_match, criterion: right_order}
