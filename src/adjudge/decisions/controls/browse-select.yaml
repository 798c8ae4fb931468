owner: agents
description: Which option a browser agent should choose in a select.
requires: [task]
state: [task, not_yet_met, select, selected]
questions:
  option:
    type: choice
    instructions: Which option of the list `select` does `task` call for?
    criteria_from: options
    signals:
      option.named: 8
      near(not_yet_met, option.text): 6
      near(task, option.text): 3
accept: advisory
