# The first try. fixed.yaml is what it should become.
owner: payments
requires: [message]
state: [message]
questions:
  action:
    type: choice
    instructions: What should be done about the refund?
    criteria:
      approve: The customer should get a refund
      deny: The customer should not get a refund
      review: A person should look at it
accept: {min_probability: 0.8}
