"""A path with no model, for `compare` to weigh the model against."""

WORDS = {"refund": "billing", "error": "technical", "price": "sales"}


def team(state):
    found = (team for word, team in WORDS.items() if word in state["message"].lower())
    return next(found, "needs_review")
