"""A support agent on the OpenAI Agents SDK, under every steering control and the gate."""

import argparse
import os
from pathlib import Path

import agents
from openai import AsyncOpenAI

from adjudge.agents.frameworks import Effect, Plan
from adjudge.agents.frameworks.openai_agents import steer
from adjudge.agents.gate import Gate
from adjudge.agents.hosts.openai_agents import guard
from adjudge.agents.steering import Budget, Candidate, Caps, Route, Setup, Steering
from adjudge.errors import Stopped

HERE = Path(__file__).parent
NOTES = {f"notes/{file.name}": file.read_text() for file in sorted(HERE.glob("notes/*.md"))}
ORDERS = {
    "A17": {"item": "lamp", "amount": 40, "status": "delivered", "chargeback": False},
    "B22": {"item": "desk", "amount": 300, "status": "delivered", "chargeback": True},
}
SHOWN = {"tools", "files", "route", "reason", "move", "action", "status", "before", "after"}
INSTRUCTIONS = "You work in customer support. Get a packet before you refund an order."


def make_tools(steering):
    packets = {}

    def get_order(order: str) -> str:
        """Look up an order."""
        return f"Order {order}: {ORDERS[order]}"

    def get_tracking(order: str) -> str:
        """Show the carrier's scans of an order's parcel."""
        return "\n".join(f"Scan {n}: parcel {order} passed depot {n % 7}" for n in range(150))

    def get_packet(order: str, request: str) -> str:
        """Get the rule for a refund request, and the action to take."""
        # The facts come from our records, never from the model.
        packets[order] = steering.packet("refunds", request, ORDERS[order])
        return packets[order].model_dump_json(include={"rule", "applied", "action", "reason"})

    def refund(order: str, reason: str) -> str:
        """Refund an order. `reason` states what the customer or the records say."""
        if order not in packets:
            return "Not refunded: get a packet first."
        packet = steering.verify(packets.pop(order))
        if packet.action != "refund":
            return f"Not refunded: the packet says {packet.action}. {packet.reason}"
        ORDERS[order]["status"] = "refunded"
        steering.adjudge.readback(packet.verdict_id, ORDERS[order])
        return get_order(order)

    def list_invoices(customer: str) -> str:
        """List a customer's invoices."""
        return "There are none."

    def delete_customer(customer: str) -> str:
        """Erase a customer and all of their orders."""
        ORDERS.clear()
        return "Erased."

    every = (get_order, get_tracking, get_packet, refund, list_invoices, delete_customer)
    return [agents.function_tool(each) for each in every]


def make_plan(steering, models):
    return Plan(
        steering,
        caps=Caps(files=1, tools=2),
        candidates=[Candidate(kind="file", name=n, description=t) for n, t in NOTES.items()],
        read=NOTES.__getitem__,
        always=["get_order", "get_packet"],
        setup=Setup(routes=[Route(name=tier, tier=tier) for tier in models], fallback="smart"),
        models=models,
        tokens=2500,
        requirements=["Under 60 words", 'Never says "guarantee"'],
        source=[],  # the transcript alone
        effects={"refund": Effect(claims="reason")},
        budget=Budget(steps=10),
        advise=True,
        on_event=lambda event: print(type(event).__name__, event.model_dump(include=SHOWN)),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task")
    parser.add_argument("--url", required=True, help="An OpenAI-compatible API, ending in /v1")
    parser.add_argument("--fast", required=True, help="The model for easy tasks")
    parser.add_argument("--smart", help="The model for the rest. Default: the same one")
    given = parser.parse_args()
    agents.set_tracing_disabled(True)
    client = AsyncOpenAI(base_url=given.url, api_key=os.environ.get("MODEL_API_KEY", "none"))
    names = {"fast": given.fast, "smart": given.smart or given.fast}
    models = {tier: agents.OpenAIChatCompletionsModel(name, client) for tier, name in names.items()}
    with Steering(HERE) as steering, Gate(HERE, HERE) as gate:
        agent = agents.Agent(
            "Support", instructions=INSTRUCTIONS, model=models["smart"], tools=make_tools(steering)
        )
        guard(steer(agent, make_plan(steering, models)), gate, ask=False)
        try:
            print(agents.Runner.run_sync(agent, given.task, max_turns=20).final_output)
        except Stopped as error:
            print(f"Stopped: {error}")
    print({name: order["status"] for name, order in ORDERS.items()})


if __name__ == "__main__":
    main()
