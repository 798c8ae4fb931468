# The second design: the house rule is a rule, and no model is asked to guess it.
owner: support-leads
requires: [message, account]
state: [message]
questions:
  team:
    type: choice
    instructions: Which team should handle `message`?
    criteria:
      billing: Payments, invoices and refunds
      technical: Bugs, errors and outages
      sales: Prices, plans and buying
rules:
  - {when: "state.account == 'reseller'", then: sales}
accept: {min_probability: 0.6}
audit_rate: 0
