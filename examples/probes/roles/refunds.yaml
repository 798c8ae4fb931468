owner: support-leads
reviewed: 2026-12-01
rules:
  refund:
    text: Refund an order that arrived damaged or broken.
    source: Support handbook, section 4
    action: refund
    readback: The order's status is refunded.
exceptions:
  disputed:
    text: While the bank is looking into a payment, a second payout would pay twice.
    source: Finance memo, March 2026
    when: facts.chargeback
    action: hold
    readback: The order's status is unchanged.
