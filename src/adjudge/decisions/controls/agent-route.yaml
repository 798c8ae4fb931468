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
      bias: {fast: 7.75, smart: -0.43}
      reading: 0.63
      length: {fast: -1.39, smart: 0.92}
      near(task, 'write, draft, create, build, add a feature'): {fast: -12.3, smart: -13.16}
      near(task, 'what is, convert, translate, spell, rename'): {fast: 4.22, smart: -1.39}
      entails(task, 'This is a quick task.'): {fast: 0.69, smart: 0.13}
      entails(task, 'This is a routine task.'): {fast: 0.07, smart: -0.56}
      entails(task, 'This is a complex task.'): {fast: -0.34, smart: 0.71}
rules:
  - {when: "has(state.bypass) && state.bypass != ''", then: bypassed}
accept: advisory
