# The model says only what the customer wants. Whether they are entitled to it is for the rules.
owner: payments
requires: [message, days_since_purchase, refund_status]
state: [message]
questions:
  action:
    type: choice
    instructions: What does the customer want?
    criteria:
      approve: The customer asks for their money back
      review: The customer says that a promised payment has not arrived
      outside_scope:
rules:
  - {when: "state.refund_status != 'none'", then: review}  # never a second payment
  - {when: "answers.action.choice == 'approve' && state.days_since_purchase > 30", then: deny}
accept: {min_probability: 0.8}
