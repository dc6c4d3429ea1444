# Exists so that `oloproof build` can build the guest. The tests write their own cases.
project: test-guest
dataset: cases.jsonl
system: {name: test-guest, component: system.wasm, source: system/}
evaluators:
  - {type: exact_match, criterion: exact_label, field: label}
