owner: support-leads
description: Routes a support ticket to a team.
requires: [message]        # without it the outcome is needs_evidence, and no model is asked
state: [subject, message]  # the fields that models read; rules see every field
questions:
  team:
    type: choice
    instructions: Which team should handle `message`?
    criteria:
      billing: Payments, invoices and refunds
      technical: Bugs, errors and outages
      sales: Prices, plans and buying
      outside_scope:       # a way out, for tickets that fit no team
  legal:
    type: noul
    instructions: Does the customer threaten legal action?
rules:                     # CEL; the first match wins, and rules on the state come first
  - {when: "has(state.refund) && state.refund > 500", then: needs_review}
  - {when: "answers.legal.noul > 0.7", then: legal_team}
outcome: team
accept: {min_probability: 0.8}  # proves nothing about the error rate
