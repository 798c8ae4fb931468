owner: agents
description: Whether an agent will need an old tool call, and its output, again.
requires: [call]
state: [goal, request, doing, call, output, shares_goal, shares_request, shares_doing, shares_recent,
        call_in_focus, age, earlier_turn, superseded, changed_since, is_change, failed, variety]
questions:
  keep_output:
    type: noul
    instructions: Will the agent need to read `output` again, to go on with `request`?
    signals:
      bias: -3
      near(doing, output): 3
      shares_doing: 1
      superseded: -2
  keep_call:
    type: noul
    instructions: Will the agent need the full arguments of `call` again, to go on with `request`?
    signals:
      bias: -3
      call_in_focus: 1
      superseded: -2
outcome: keep_output
models: [learned, local]  # one history is hundreds of cases
accept: advisory
audit_rate: 0
