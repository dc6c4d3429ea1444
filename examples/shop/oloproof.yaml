version: 1
project: shop
dataset: cases.jsonl
system:
  name: rule-based-clerk
  callable: agent:answer
conversation:
  user: {callable: "customer:say"}
  max_turns: 8
environment:
  callable: shop:Shop
  max_steps: 20
evaluators:
  - {type: state_match, criterion: right_outcome}
  - {type: agent_no_tool_loop}
