owner: agents
description: Whether a task needs a skill, a file or a tool.
requires: [task, candidate]
state: [task, kind, candidate, shared_words, name_in_task, named]
questions:
  needed:
    type: noul
    instructions: Will an agent need `candidate` to do `task`?
    signals:
      bias: -5
      near(task, candidate): 9
      shared_words: 1
      name_in_task: 1
      named: 3
models: [learned, local]  # one task is dozens of cases, too many for a paid upstream by default
accept: advisory
audit_rate: 0
