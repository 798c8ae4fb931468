owner: agents
description: Which of a role's rules a task falls under. Exceptions are matched by code.
requires: [task]
state: [task]
questions:
  rule:
    type: choice
    instructions: Which rule covers `task`?
    criteria_from: rules
    signals:
      near(task, option.text): 15
      option.none: 3.3  # as a rule whose cosine is 0.22
accept: advisory
