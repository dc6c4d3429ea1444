version: 1
project: roman-numerals
dataset: cases.jsonl
system:
  name: roman-numerals
  component: system.wasm
  source: system/
evaluators:
  - {type: custom, criterion: reads_back, component: judge.wasm, source: judge/}
