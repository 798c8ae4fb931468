owner: agents
description: The cheapest tier of model that can do a task well.
requires: [task]
state: [task, earlier, length]
questions:
  tier:
    type: choice
    instructions: Which tier of model does `task` need?
    criteria:
      fast: A lookup, a small edit, reformatting or small talk
      general: Ordinary work in several steps
      smart: Subtle debugging, design, proofs, security, or analysis with high stakes
rules:
  - {when: "has(state.bypass) && state.bypass != ''", then: bypassed}
accept: advisory
