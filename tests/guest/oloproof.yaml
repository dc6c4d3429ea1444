# Exists so that `oloproof build` can build the guest. The tests write their own projects.
project: test-guest
dataset: unused.jsonl
system: {name: test-guest, component: system.wasm, source: system/}
evaluators:
  - {type: exact_match, criterion: exact_label, field: label}
