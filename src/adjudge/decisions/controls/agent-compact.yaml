owner: agents
description: Whether an agent will need an old tool call, and its output, again.
requires: [call]
state: [goal, request, latest, call, output, shares_latest, shares_recent, age,
        superseded, repeated, retold, reads, searches, variety]
questions:
  keep_output:
    type: noul
    instructions: Will the agent need to read `output` again, to go on with `request`?
    signals:
      bias: -6.62
      near(goal, output): 2.72
      near(latest, output): 1.34
      shares_latest: 1.15
      shares_recent: 2.04
      age: -0.77
      superseded: -1.9
      repeated: -2.84
      retold: -0.56
      reads: 1.97
      searches: -1.05
      variety: 0.96
  keep_call:
    type: noul
    instructions: Will the agent need the full arguments of `call` again, to go on with `request`?
    signals:
      bias: -3  # these four are not fitted: the cases label only outputs
      shares_latest: 2
      age: -0.4
      superseded: -2
outcome: keep_output
models: [learned, local]  # one history is hundreds of cases
accept: advisory
audit_rate: 0
