owner: agents
description: What an agent should do next.
requires: [goal]
state: [goal, steps, last_result, last_failed, started]
questions:
  move:
    type: choice
    instructions: Given `goal` and `steps`, what should the agent do now?
    criteria:
      continue: Take another step, as the goal is not reached yet
      retry: Run the last step again, as it failed for a passing reason
      ask_user: Ask the user, as only they can unblock the work
      stop: Stop, as the goal is reached
    signals:
      last_failed: {retry: 2}
  action:
    type: choice
    instructions: Given `goal` and `steps`, which action should come next?
    criteria_from: actions
    signals:
      near(goal, option.about): 6
      option.done: -2
rules:  # counted by code
  - {when: "has(state.over_budget) && state.over_budget", then: stop}
  - {when: "has(state.looping) && state.looping", then: ask_user}
outcome: move
accept: advisory
