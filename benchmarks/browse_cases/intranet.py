"""An old-style intranet: a menu frame, a content frame, and tables for layout and labels."""

from html import escape

from .markup import box, link, select, table
from .server import Redirect

MENU = {
    "Notice board": "/notices",
    "Meeting rooms": "/rooms",
    "Equipment register": "/equipment",
    "Team directory": "/directory",
    "Documents": "/documents",
    "Preferences": "/preferences",
}
CITIES = """Athens Bergen Berlin Bilbao Bremen Cairo Cork Delhi Dublin Geneva Ghent Graz Lagos
Leeds Lima Lisbon Lyon Madrid Milan Nairobi Osaka Oslo Perth Porto Quito Riga Seoul"""
TRADES = """Accounts Archives Audit Catering Compliance Design Engineering Facilities Legal
Logistics Marketing Payroll Purchasing Reception Recruiting Research Sales Security Training
Travel"""
TEAMS = [f"{city} {trade}" for city in CITIES.split() for trade in TRADES.split()]
ROOMS = ["Atrium", "Basalt", "Canopy", "Dune", "Estuary", "Glacier", "Harbour", "Lagoon"]
DOCUMENTS = {
    "Annual leave policy": "Full-time staff have 27 days of leave a year.",
    "Expenses policy": "Hand in receipts within 60 days.",
    "Fire procedure": "The assembly point is the north car park.",
    "Remote work policy": "Up to three days a week may be worked from home.",
}
ALERTS = {"notices": "New notices", "menu": "Canteen menu", "outages": "IT outages"}
RULED = 'border="1" cellpadding="4" cellspacing="0"'


def page(title, body):
    return (
        f'<html><title>{title}</title><body bgcolor="#ffffee"><font face="Arial" size="2">'
        f"<h2>{title}</h2>{body}</font></body></html>"
    )


def form(rows, button):
    buttons = f'<input type="submit" value="{button}"> <input type="reset" value="Reset">'
    return f'<form method="post">{table([*rows, ("", buttons)])}</form>'


def tick(name, on):
    return f'<input type="checkbox" name="{name}"{" checked" * on}>'


def radios(name, options, chosen):
    return "<br>".join(
        f'<input type="radio" name="{name}" value="{o}"{" checked" * (o == chosen)}> {o}'
        for o in options
    )


class Intranet:
    def __init__(self):
        self.rooms = {name: (str(4 + 2 * n), False) for n, name in enumerate(ROOMS)}
        self.equipment = [("EQ-101", "Plotter", "Dune", "Owned")]
        self.alerts, self.digest = ["notices"], "Daily"
        self.message = ""

    def saved(self, message, path):
        self.message = f'<p><font color="green"><b>{escape(message)}</b></font></p>'
        return Redirect(path)

    def news(self):
        message, self.message = self.message, ""
        return message

    def get_home(self, _):
        menu = '<iframe name="menu" src="/menu" width="200" height="600"></iframe>'
        content = '<iframe name="content" src="/notices" width="980" height="600"></iframe>'
        return page("Staff Intranet", table([(menu, content)]))

    def get_menu(self, _):
        links = "<br><br>".join(link(text, path) for text, path in MENU.items())
        return page("Menu", f'<base target="content">{links}')

    def get_notices(self, _):
        rows = [("3 May", "The east lift is being serviced."), ("1 May", "New bicycle racks.")]
        return page("Notice board", table(rows, ["Date", "Notice"], RULED))

    def get_rooms(self, _):
        rows = [
            (name, escape(seats), "Yes" if projector else "No", link("Edit", "/room", id=n))
            for n, (name, (seats, projector)) in enumerate(self.rooms.items())
        ]
        head = ["Room", "Seats", "Projector", ""]
        return page("Meeting rooms", self.news() + table(rows, head, RULED))

    def get_room(self, sent):
        name = ROOMS[int(sent["id"])]
        seats, projector = self.rooms[name]
        rows = [("Seats:", box("f1", seats)), ("Projector:", tick("f2", projector))]
        return page(f"Edit room {name}", form(rows, "Save") + link("Back to list", "/rooms"))

    def post_room(self, sent):
        name, seats = ROOMS[int(sent["id"])], sent.get("f1", "0")
        self.rooms[name] = (seats, "f2" in sent)
        projector = "with" if "f2" in sent else "no"
        return self.saved(f"Saved {name}: {seats} seats, {projector} projector.", "/rooms")

    def get_equipment(self, _):
        rows = [map(escape, row) for row in self.equipment]
        listed = table(rows, ["Asset tag", "Description", "Room", "Ownership"], RULED)
        return page("Equipment register", f"{self.news()}{listed}<p>{link('New entry', '/entry')}")

    def get_entry(self, _):
        rows = [
            ("Asset tag:", box("f1", extra="required")),
            ("Description:", box("f2", extra="required")),
            ("Room:", select("f3", ROOMS)),
            ("Ownership:", radios("f4", ["Owned", "Leased"], "Owned")),
        ]
        return page("New equipment entry", form(rows, "Save"))

    def post_entry(self, sent):
        self.equipment.append([sent[name] for name in ("f1", "f2", "f3", "f4")])
        return self.saved(f"Recorded {', '.join(self.equipment[-1])}.", "/equipment")

    def get_directory(self, _):
        links = [link(team, "/team", id=n) for n, team in enumerate(TEAMS)]
        return page("Team directory", table(links[n : n + 5] for n in range(0, len(links), 5)))

    def get_team(self, sent):
        n = int(sent["id"])
        facts = f"<p>Telephone extension {2000 + n}. Mail stop {n % 40 + 1}.</p>"
        return page(f"Team: {TEAMS[n]}", facts + link("Back to directory", "/directory"))

    def get_documents(self, _):
        rows = [(name, link("View", "/document", id=n)) for n, name in enumerate(DOCUMENTS)]
        return page("Documents", table(rows, ["Title", ""], RULED))

    def get_document(self, sent):
        return page(*list(DOCUMENTS.items())[int(sent["id"])])

    def get_preferences(self, _):
        ticks = "<br>".join(f"{tick(n, n in self.alerts)} {text}" for n, text in ALERTS.items())
        digest = radios("digest", ["Daily", "Weekly", "Never"], self.digest)
        rows = [("Alert me about:", ticks), ("Digest:", digest)]
        return page("Preferences", self.news() + form(rows, "Update"))

    def post_preferences(self, sent):
        self.alerts, self.digest = [name for name in ALERTS if name in sent], sent["digest"]
        alerts = ", ".join(ALERTS[name] for name in self.alerts) or "none"
        return self.saved(f"Updated. Alerts: {alerts}. Digest: {self.digest}.", "/preferences")
