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
    signals:
      bias: {fast: 7.02, smart: -0.62}
      reading: 0.58
      length: {fast: -1.28, smart: 0.88}
      near(task, 'write, draft, create, build, add a feature'): {fast: -11.14, smart: -11.71}
      near(task, 'what is, convert, translate, spell, rename'): {fast: 3.96, smart: -1.9}
      entails(task, 'This is a quick task.'): {fast: 0.59, smart: 0.07}
      entails(task, 'This is a routine task.'): {fast: 0.1, smart: -0.49}
      entails(task, 'This is a complex task.'): {fast: -0.31, smart: 0.67}
rules:
  - {when: "has(state.bypass) && state.bypass != ''", then: bypassed}
accept: advisory
