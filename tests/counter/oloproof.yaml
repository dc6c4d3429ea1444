# An agent and an environment in Rust. One component has the exports of both, and each gets its own instances.
project: counter
dataset: cases.jsonl
system: {name: counter, component: counter.wasm, source: source/}
environment: {component: counter.wasm}
evaluators:
  - {type: state_match}
