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
      bias: {retry: -1.97, ask_user: -0.79, stop: -1.67}
      last_failed: {retry: 2.64, ask_user: 1.19, stop: -0.4}
      passing_failure: {retry: 3.01}
      barred: {ask_user: 3.2}
      entails(last_result, 'This is a temporary problem.'): {retry: 0.19}
      entails(last_result, 'A person has to decide or provide something.'): {ask_user: 0.2}
      near(goal_end, last_action): {stop: 7.74}
      near(goal, untried): {stop: -3.25}
  action:
    type: choice
    instructions: Given `goal` and `steps`, which action should come next?
    criteria_from: actions
    signals:
      near(goal, option.about): 5.34
      near(last_result, option.about): 1.77
      option.done: -1.57
      option.shared_words: 0.59
rules:  # counted by code
  - {when: "has(state.over_budget) && state.over_budget", then: stop}
  - {when: "has(state.looping) && state.looping", then: ask_user}
outcome: move
accept: advisory
