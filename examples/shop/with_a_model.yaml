# The same shop, with a model as both the clerk and the customer.
version: 1
project: shop
dataset: cases.jsonl
models:
  chat: {provider: openai, model: gpt-4o-mini, max_tokens: 300}
system:
  name: model-clerk
  model: chat
  system_prompt: >-
    You are the clerk of an online shop. Ask for the customer's email address, and look up their orders.
    Cancel an order or change its address only if the customer asks for that. If they want anything
    else, transfer them to a person. Be brief.
conversation:
  user: {model: chat}
  max_turns: 8
environment:
  callable: shop:Shop
  max_steps: 20
evaluators:
  - {type: state_match, criterion: right_outcome}
  - {type: agent_no_tool_loop}
budget: {model_calls: 500}
