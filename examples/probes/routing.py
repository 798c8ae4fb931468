"""Routes one easy task three times: fresh, pinned and resumed."""

from adjudge.agents.steering import Route, Setup, Steering

setup = Setup(routes=[Route(name="small", tier="fast"), Route(name="large", tier="smart")])
sessions = {"fresh": {}, "pinned": {"pinned": "large"}, "resumed": {"resumed": "large"}}

with Steering() as steering:
    for name, given in sessions.items():
        ticket = steering.route("What is the capital of Peru?", setup, **given)
        asked = len(steering.adjudge.receipt(ticket.verdict_id).attempts)
        print(f"{name}: {ticket.route}, models asked: {asked}")
