"""Asks for the same refund three times. Only the facts differ."""

from adjudge.agents.steering import Steering

TASK = "The lamp arrived broken. Please refund the order."

with Steering() as steering:
    for facts in ({"chargeback": False}, {"chargeback": True}, {}):
        packet = steering.verify(steering.packet("refunds", TASK, facts))
        print(f"{facts}: {packet.action}. {packet.reason}")
