owner: payments
description: Sorts a refund request into a queue by its reason. No outcome pays or refuses.
# Take the amount and the dates (as 2026-01-31) from your order system, not from the customer.
requires: [message, amount, ordered_on, requested_on]
state: [message]
questions:
  # Ask what happened, which the text says. What to do about it is policy, so it goes in rules.
  reason:
    type: choice
    instructions: Why does the customer want a refund?
    criteria:
      faulty: The item is broken, damaged or defective
      not_received: The order was not delivered
      wrong_item: The item received is different from the one ordered
      overcharged: There is a problem with a charge or a bill
      changed_mind: The customer does not want, like or need the item
      outside_scope:  # no reason given, or not about a refund
    signals:
      reading: 1                   # the model's own answer,
      near(message, option): 3     # leaning to the nearest description,
      bias: {outside_scope: -1.0}  # and less quick to give up
rules:
  - {when: "double(state.amount) <= 0.0 || double(state.amount) > 200.0", then: needs_review}
  - when: state.message.matches('(?i)charge ?back|disput|lawyer|solicitor|attorney')
    then: needs_review
  # The 30 days limit only a change of mind, so this rule reads the answer as well as the dates.
  - when: >-
      answers.reason.choice == 'changed_mind' && timestamp(state.requested_on + 'T00:00:00Z')
      - timestamp(state.ordered_on + 'T00:00:00Z') > duration('720h')
    then: late_return
accept: {min_probability: 0.8}  # below it, a person sorts the request
