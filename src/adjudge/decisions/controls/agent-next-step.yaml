owner: agents
description: What an agent should do next.
requires: [goal]
state: [goal, goal_end, steps, last_action, last_result, last_failed, passing_failure, barred, untried]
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
      bias: {retry: -2.18, ask_user: -0.78, stop: -1.89}
      last_failed: {retry: 3.43, ask_user: 1.45, stop: -0.43}
      passing_failure: {retry: 3.52}
      barred: {ask_user: 3.71}
      entails(last_result, 'This is a temporary problem.'): {retry: 0.26}
      entails(last_result, 'A person has to decide or provide something.'): {ask_user: 0.23}
      near(goal_end, last_action): {stop: 9.69}
      near(goal, untried): {stop: -4.21}
  action:
    type: choice
    instructions: Given `goal` and `steps`, which action should come next?
    criteria_from: actions
    signals:
      near(goal, option.about): 5.94
      near(last_result, option.about): 2.01
      option.done: -1.85
      option.shared_words: 0.59
rules:  # counted by code
  - {when: "has(state.over_budget) && state.over_budget", then: stop}
  - {when: "has(state.looping) && state.looping", then: ask_user}
outcome: move
accept: advisory
