"""Pieces of HTML that the server-rendered sites share."""

from html import escape
from urllib.parse import urlencode


def link(text, path, **query):
    address = f"{path}?{urlencode(query)}" if query else path
    return f'<a href="{escape(address)}">{escape(str(text))}</a>'


def select(name, options, chosen=None):
    listed = "".join(f"<option{' selected' * (o == chosen)}>{escape(o)}</option>" for o in options)
    return f'<select id="{name}" name="{name}">{listed}</select>'


def box(name, value="", kind="text", extra=""):
    return f'<input type="{kind}" id="{name}" name="{name}" value="{escape(value)}" {extra}>'


def table(rows, head=(), extra=""):
    top = "<tr>" + "".join(f"<th>{cell}</th>" for cell in head) + "</tr>" if head else ""
    body = "".join("<tr>" + "".join(f"<td>{c}</td>" for c in row) + "</tr>" for row in rows)
    return f"<table {extra}>{top}{body}</table>"
