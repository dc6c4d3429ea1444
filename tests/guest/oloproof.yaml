# Exists so that `oloproof build` can build the Rust guests. The tests write their own projects.
project: test-guest
dataset: cases.jsonl
system: {name: test-guest, component: system.wasm, source: system/}
evaluators:
  - {type: custom, criterion: judged, component: judge.wasm, source: judge/}
