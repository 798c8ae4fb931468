owner: agents
description: Whether a task needs a skill, a file or a tool.
requires: [task, candidate]
state: [task, kind, candidate, shared_words, name_in_task, named]
questions:
  needed:
    type: noul
    instructions: Will an agent need `candidate` to do `task`?
    signals:
      bias: -4.67
      near(task, candidate): 11.26
      shared_words: 2.48
      name_in_task: 0.18
      named: 3  # not fitted: the tuning cases name nothing in full
models: [learned, local]  # one task is dozens of cases, too many for a paid upstream by default
accept: advisory
audit_rate: 0
