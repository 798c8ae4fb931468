"""Takes a permission away between choosing a route and using it."""

from adjudge import StaleTicket
from adjudge.agents.steering import Route, Setup, Steering

routes = [Route(name="large", tier="smart")]
before = Setup(routes=routes, permissions=["orders:read", "orders:write"])
after = Setup(routes=routes, permissions=["orders:read"])

with Steering() as steering:
    ticket = steering.route("Cancel order A17.", before)
    for name, setup in (("unchanged", before), ("changed", after)):
        try:
            print(f"{name}: dispatched to {steering.dispatch(ticket, setup).route}")
        except StaleTicket as error:
            print(f"{name}: {error}")
    for event in steering.adjudge.receipt(ticket.verdict_id).history:
        if event.kind == "readback":
            print("readback:", event.data["observed"])
