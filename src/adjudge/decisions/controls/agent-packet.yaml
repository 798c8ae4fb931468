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
      near(task, option): 15
accept: advisory
