owner: agents
description: Whether an agent's answer meets one requirement.
requires: [requirement]
state: [conversation, answer, requirement, must, must_not, words_found]
questions:
  met:
    type: noul
    instructions: Does `answer` meet `requirement`, given `conversation`?
    signals:
      must: 1.64
      must_not: -0.69
      entails(answer, must): 0.5
      entails(answer, must_not): -0.47
      words_found: 2.42
rules:  # what code has checked exactly
  - {when: "has(state.exact) && state.exact", then: "yes"}
  - {when: "has(state.exact)", then: "no"}
accept: advisory
