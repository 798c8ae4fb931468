owner: quality
description: Whether a tester's or an inspector's report shows that a requirement is met.
requires: [requirement, report]  # one requirement a case, as a statement: "The exits are clear."
state: [requirement, report]
questions:
  result:
    type: choice
    instructions: Does `report` show that `requirement` is met?
    criteria:
      pass: The report shows that the requirement is met
      fail: The report shows that the requirement is not met
      needs_review: The check was not done, or its result is unclear
    # The local model is weak at comparing two fields unless told what to weigh.
    signals:
      bias: {pass: 1.6, needs_review: 3.8}
      entails(report, requirement): {pass: 1.2}
      near(report, requirement): {needs_review: -7.8}  # a report on something else settles nothing
      entails(report, 'The result is unknown.'): {pass: -0.6, needs_review: 0.5}
rules:
  # What was counted or measured fails the case exactly, whatever the report says.
  - {when: "has(state.failed_checks) && state.failed_checks > 0", then: fail}
  - {when: "has(state.measured) && double(state.measured) > double(state.limit)", then: fail}
  # A wrong pass costs more than a wrong fail, so it has a higher bar.
  - when: answers.result.choice == 'pass' && answers.result.probabilities['pass'] < 0.9
    then: needs_review
# This proves nothing, and some passes will be wrong. Use {max_error: 0.05} before one ships work.
accept: {min_probability: 0.8}
