# The first design. It does not know that resellers' tickets go to sales.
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
accept: {min_probability: 0.6}
audit_rate: 0
