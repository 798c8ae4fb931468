"""A small, made-up set of tickets for a housing office. Its labels are model-labelled."""

import random
from itertools import product

REQUESTS = {
    "repairs": """the boiler has stopped working|water is dripping through the kitchen ceiling
        |the front door lock is jammed|the lift has been out of order for days
        |there is mould spreading in the bathroom|a window pane has cracked
        |the hallway lights keep going out|the toilet will not flush|the radiators stay cold
        |the kitchen sink is blocked|a socket sparks when I use it|the roof leaks when it rains""",
    "rent": """my rent was taken twice|I need to change my payment date
        |I have fallen behind with the rent|the service charge looks too high
        |I want to set up a direct debit|I need a statement of what I have paid
        |my payment has not shown up|I do not understand the rent increase
        |I would like to pay off my arrears monthly|my housing benefit has stopped
        |I was charged a late fee by mistake|I overpaid and want the money back""",
    "tenancy": """I want to give notice and move out|my partner should be added to the lease
        |I need a copy of my contract|I would like to swap to a smaller flat
        |I want permission to keep a cat|my lease ends soon and I want to renew
        |I would like to take in a lodger|my name has changed since I signed
        |I need a reference for a new landlord|I want to transfer the tenancy to my son
        |I will be abroad for six months|I want permission to run a business from home""",
    "neighbours": """the flat upstairs plays music all night|a dog next door barks all day
        |someone keeps parking in my space|rubbish is being dumped on the landing
        |a neighbour shouted threats at me|people smoke in the stairwell
        |children kick a ball against my wall|there are loud parties every weekend
        |bikes from next door block the hallway|someone drills at six in the morning
        |a neighbour's camera points at my door|strangers gather in the car park at night""",
}
OPENINGS = ["", "Hello, ", "Good morning, ", "Flat 12 here: ", "Sorry to bother you, but "]
CLOSINGS = [".", ". Please call me.", ". What should I do?", ", thanks.", ". Can you help?"]


def tickets(seed=0):
    """1,200 distinct (message, team) pairs, shuffled."""
    found = [
        (f"{opening}{request.strip()}{closing}", team)
        for team, requests in REQUESTS.items()
        for opening, request, closing in product(OPENINGS, requests.split("|"), CLOSINGS)
    ]
    return random.Random(seed).sample(found, len(found))
