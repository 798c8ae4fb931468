owner: support-leads
description: Routes a message with nothing but the options' names to go on.
questions:
  route:
    type: choice
    criteria: [ROUTE_BILLING, ROUTE_TECH, ROUTE_SALES]
accept: {min_probability: 0.8}
