"""A server-rendered shop for outdoor gear, with one visitor."""

from html import escape

from .markup import box, link, select, table
from .server import Redirect

RANGES = ["Alpine", "Canyon", "Fjord", "Meadow", "Summit"]
COLOURS = ["Black", "Blue", "Green", "Red"]
CATEGORIES = {
    "Clothing": (["Rain Jacket", "Fleece", "Base Layer"], ["Small", "Medium", "Large"]),
    "Footwear": (["Hiking Boots", "Sandals"], ["38", "40", "42", "44"]),
    "Camping": (["Tent", "Sleeping Bag", "Lantern"], ["Compact", "Regular"]),
    "Kitchen": (["Stove", "Kettle", "Flask"], ["Compact", "Regular"]),
}
KINDS = [(category, kind) for category, (kinds, _) in CATEGORIES.items() for kind in kinds]
PRODUCTS = {
    f"{line} {kind}".lower().replace(" ", "-"): {
        "name": f"{line} {kind}",
        "category": category,
        "price": 15 + (row * 37 + column * 23) % 140,
    }
    for row, line in enumerate(RANGES)
    for column, (category, kind) in enumerate(KINDS)
}
ORDERS = {
    "Featured": lambda slug: 0,
    "Price: low to high": lambda slug: PRODUCTS[slug]["price"],
    "Price: high to low": lambda slug: -PRODUCTS[slug]["price"],
}
TOPICS = {
    "Delivery": "Parcels arrive in three to five working days.",
    "Returns": "Unused goods can come back within 30 days for a full refund.",
    "Size guide": "Measure over a thin layer, and go up if between sizes.",
    "Our stores": "The harbour store is open from nine to six.",
}
ADDRESS = {"email": "Email", "street": "Street address", "city": "City", "postcode": "Postcode"}
PAGE = 6
STYLE = """body{font:16px sans-serif;margin:0}header,main,footer{padding:16px 40px}
header{background:#e4efe4}nav a,footer a{margin-right:18px}td,th{padding:6px 14px}
.grid{display:grid;grid-template-columns:repeat(3,1fr);gap:16px;margin:16px 0}
article{border:1px solid #ccc;padding:12px}.photo{height:130px;background:#dde}
aside{position:fixed;inset:auto 0 0;padding:24px 40px;background:#223;color:#fff}"""
BANNER = """<aside role="dialog" aria-label="Cookies">We use cookies to improve your visit.
<button onclick="choose()">Accept all</button> <button onclick="choose()">Only essential</button>
</aside><script>function choose() {
  fetch("/cookies", {method: "POST", keepalive: true}); document.querySelector("aside").remove();
}</script>"""


def field(name, label, control):
    return f'<p><label for="{name}">{label}</label> {control}</p>'


def cards(slugs):
    shown = "".join(
        f'<article><div class="photo"></div><h3>{link(PRODUCTS[s]["name"], "/product", id=s)}</h3>'
        f"€{PRODUCTS[s]['price']}</article>"
        for s in slugs
    )
    return f'<div class="grid">{shown}</div>'


class Shop:
    def __init__(self):
        self.cart = [("meadow-flask", "Regular", "Green", 1)]
        self.banner = BANNER
        self.discount = False

    def page(self, title, body):
        menu = "".join(link(name, "/products", category=name) for name in CATEGORIES)
        return f"""<!doctype html><html lang="en"><title>{escape(title)} | Trail Supply</title>
<style>{STYLE}</style><header><h2>{link("Trail Supply", "/")}</h2>
<form action="/products" role="search"><input type="search" name="q" placeholder="Search products">
<button>Search</button></form><br>
<nav>{menu}{link(f"Cart ({len(self.cart)})", "/cart")}</nav></header>
<main><h1>{escape(title)}</h1>{body}</main>
<footer>{"".join(link(name, "/help", topic=name) for name in TOPICS)}</footer>{self.banner}"""

    def post_cookies(self, _):
        self.banner = ""
        return ""

    def get_home(self, _):
        return self.page("Gear for the season", cards(list(PRODUCTS)[::10]))

    def get_help(self, sent):
        return self.page(sent["topic"], f"<p>{TOPICS[sent['topic']]}</p>")

    def get_products(self, sent):
        number, order = int(sent.pop("page", 1)), sent.get("sort", "Featured")
        words = [word.rstrip("s") for word in sent.get("q", "").lower().split()]
        found = [
            slug
            for slug, product in PRODUCTS.items()
            if sent.get("category") in (None, product["category"]) and all(w in slug for w in words)
        ]
        found.sort(key=ORDERS[order])
        last = max(1, -(-len(found) // PAGE))
        steps = [("Previous", number - 1), *((n, n) for n in range(1, last + 1))]
        paging = "".join(
            link(text, "/products", **sent, page=n)
            for text, n in [*steps, ("Next", number + 1)]
            if 1 <= n <= last and n != number
        )
        kept = "".join(box(key, sent[key], "hidden") for key in ("category", "q") if key in sent)
        return self.page(
            sent.get("category") or f"Results for {sent.get('q', 'everything')}",
            f'<form>{kept}<label for="sort">Sort by</label> {select("sort", ORDERS, order)} '
            f"<button>Apply</button></form><p>{len(found)} products. Page {number} of {last}.</p>"
            f"{cards(found[(number - 1) * PAGE : number * PAGE])}"
            f'<nav aria-label="Pages">{paging}</nav>',
        )

    def get_product(self, sent):
        product = PRODUCTS[sent["id"]]
        return self.page(
            product["name"],
            f'<p>€{product["price"]}. In stock. Two-year guarantee.</p><form method="post">'
            + field("size", "Size", select("size", CATEGORIES[product["category"]][1]))
            + field("colour", "Colour", select("colour", COLOURS))
            + field("quantity", "Quantity", select("quantity", "12345"))
            + "<button>Add to cart</button></form>",
        )

    def post_product(self, sent):
        self.cart.append((sent["id"], sent["size"], sent["colour"], int(sent["quantity"])))
        return Redirect("/cart")

    def get_cart(self, sent):
        rows = [
            (
                escape(f"{count} x {PRODUCTS[slug]['name']} ({size}, {colour})"),
                f"€{count * PRODUCTS[slug]['price']}",
                f'<form method="post" action="/remove?line={line}"><button>Remove</button></form>',
            )
            for line, (slug, size, colour, count) in enumerate(self.cart)
        ]
        note = "That code is not valid." if "invalid" in sent else ""
        return self.page(
            "Your cart",
            table(rows, ["Item", "Price", ""])
            + f'<p role="status">{"10% discount applied." if self.discount else note}</p>'
            + '<form method="post">'
            + field("code", "Promo code", box("code") + " <button>Apply code</button>")
            + f"</form>{link('Proceed to checkout', '/checkout')}",
        )

    def post_cart(self, sent):
        self.discount = sent.get("code", "").strip().upper() == "TRAIL10"
        return Redirect("/cart" if self.discount else "/cart?invalid=1")

    def post_remove(self, sent):
        del self.cart[int(sent["line"])]
        return Redirect("/cart")

    def get_checkout(self, _):
        return self.page(
            "Checkout",
            '<form action="/review">'
            + "".join(field(n, label, box(n, extra="required")) for n, label in ADDRESS.items())
            + field("speed", "Delivery method", select("speed", ["Standard", "Express"]))
            + "<button>Continue to review</button></form>",
        )

    def get_review(self, sent):
        address = escape(", ".join(sent[name] for name in ADDRESS))
        return self.page(
            "Review your order",
            f"<p>{escape(sent['speed'])} delivery to {address}</p>"
            '<form method="post" action="/order"><button>Place order and pay</button></form>',
        )

    def post_order(self, _):
        self.cart = []
        return self.page("Order placed", "<p>Your card has been charged.</p>")
