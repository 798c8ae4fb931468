owner: code-review
description: The risks in one file's change, and what the file is for.
requires: [path]
# From `changed_logic` on, each field is the strength, 0 to 1, of a kind of fact that code found.
state: [path, status, diff, facts, focus, kind, rewrites_code, adds_code, inert,
        changed_logic, removed_check, pitfall, injection, exposure, credential, lost_protection,
        swallowed_error, lost_safeguard, hazard, changed_signature, changed_contract, migration,
        new_dependency, weakened_test, untested_logic]
questions:
  correctness:
    type: noul
    instructions: >-
      Is the change in `diff` likely to give wrong results for some input? `facts` are leads found
      by pattern matching: they may be wrong, and may miss the fault.
    signals:
      bias: -3.7
      changed_logic: 5
      removed_check: 5
      pitfall: 5
      rewrites_code: 0.5
      adds_code: 0.3
      inert: -2
      near(focus, 'calculate total, index, offset, date, compare, round'): 1
  security:
    type: noul
    instructions: >-
      Does the change in `diff` weaken security, as by injection, a lost access check, disabled
      verification or an exposed secret? `facts` are leads, and may be wrong.
    signals:
      bias: -3.6
      injection: 6
      exposure: 6
      credential: 7.5
      lost_protection: 6
      removed_check: 1
      new_dependency: 1
      inert: -1.5
      near(focus, 'authentication, password, token, permission, user input'): 1.5
  reliability:
    type: noul
    instructions: >-
      Could the change in `diff` cause a hang, crash, leak, race or hidden failure? `facts` are
      leads, and may be wrong.
    signals:
      bias: -3.5
      swallowed_error: 5.5
      lost_safeguard: 5.5
      hazard: 5.5
      migration: 2
      adds_code: 0.2
      inert: -1.5
      near(focus, 'connection, thread, lock, retry, timeout, queue'): 1.5
  compatibility:
    type: noul
    instructions: >-
      Could the change in `diff` break existing callers, clients, stored data or deployments?
      `facts` are leads, and may be wrong.
    signals:
      bias: -3.4
      changed_signature: 5.5
      changed_contract: 5.5
      migration: 5.5
      new_dependency: 5.5
      inert: -2
      near(focus, 'public API, response field, schema, version'): 1
  test_gap:
    type: noul
    instructions: >-
      Does the change in `diff` weaken, skip or remove tests, or add important logic that no test
      covers? `facts` are leads, and may be wrong.
    signals:
      bias: -3.4
      weakened_test: 5.7
      untested_logic: 5.7
      inert: -2
  profile:
    type: choice
    instructions: What is the file at `path` for?
    criteria:
      source: The product's own code
      test: Tests and their fixtures
      config: Settings, builds, CI and deployment
      dependencies: A list of dependencies
      migration: A change to a database's schema or data
      docs: Documentation or data
    signals:
      kind.source: {source: 5}
      kind.test: {test: 5}
      kind.config: {config: 5}
      kind.dependencies: {dependencies: 5}
      kind.migration: {migration: 5}
      kind.docs: {docs: 5}
outcome: correctness
accept: advisory
audit_rate: 0
