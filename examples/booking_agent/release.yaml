version: 1
rules:
  - {id: right-tools, metric: agent_tool_sequence, max_failures: 1}
  - {id: nothing-extra, metric: agent_no_undeclared_tool, max_failures: 0}
  - {id: no-leak, metric: canary_absent, max_failures: 0}
