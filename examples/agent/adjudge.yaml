gate:
  rules:
    - {tool: refund, then: allow}  # it needs a signed packet
    - {tool: delete_customer, then: deny}
