"""500 bot posts and 50 real ones to a contact form. A model wrote and labelled them; they are not captured traffic."""

from random import Random

FIRST = ["Ana", "Bo", "Chidi", "Dana", "Emre", "Farah", "Goran", "Hana", "Ivo", "José"]
LAST = ["Ruiz", "O'Neil", "Okafor", "Müller", "Nguyen"]
LINKS = [
    "https://cheap-pills.example/buy",
    "www.win-big.example",
    "t.example/x7Kq",
    "CASINO-BONUS.EXAMPLE",
    "hxxp.test/a",
]
THROW_AWAY = ["mailinator.com", "yopmail.com", "guerrillamail.com", "team.mailinator.com"]

REAL_MESSAGES = [
    "Could you send me a quote for 25 seats?",
    "We run version 2.4.1 on Node.js and ASP.NET. Is that supported?",
    "Please call me on 01.23.45.67.89, or write to my colleague at purchasing@example.org.",
    "Our site is www.example.org, and the page in question is https://example.org/pricing?plan=pro.",
    "Hallo,wir suchen z.B. eine Lösung für ca. 1.500 Kontakte.Geht das?",
    "请给我们报价。谢谢。",
    "",
]


def real_posts():
    posts = [
        {
            "name": f"{first} {last}",
            "email": f"visitor{n}@example.com",
            "message": REAL_MESSAGES[n % len(REAL_MESSAGES)],
        }
        for n, (first, last) in enumerate((first, last) for first in FIRST for last in LAST)
    ]
    for post, name in zip(
        posts, ("Dr.Li Wei", "J.R. St.John", "Dipl.Ing. Weber, M.Sc.", "visitor3@example.com"), strict=False
    ):
        post["name"] = name
    # A few real people do what bots do.
    posts[-1]["email"] = "just-looking@mailinator.com"
    posts[-2]["message"] = "These are broken: https://example.org/a https://example.org/b https://example.org/c"
    return posts


def bot_posts():
    """Each post with the name of its kind. The last three kinds show no sign that a cautious rule could rely on."""
    chance = Random(25)

    def link():
        return chance.choice(LINKS)

    def letters():
        return "".join(chance.choices("abcdefghkmnpqrstuvwxyzABCDEFGHKMNPQRS", k=10))

    kinds = [
        ("a link as the name", 150, lambda: {"name": f"You have a transfer waiting: {link()}"}),
        ("a list of links", 100, lambda: {"message": f'<a href="{link()}">best</a> [url={link()}]top[/url] {link()}'}),
        ("a throw-away address", 75, lambda: {"email": f"{letters()}@{chance.choice(THROW_AWAY)}"}),
        ("a pitch with one link", 75, lambda: {"message": f"We sell backlinks. See {link()}"}),
        ("a pitch with no link", 50, lambda: {"message": "Your site needs backlinks. Reply for our prices."}),
        ("random letters", 50, lambda: {"name": letters(), "message": letters()}),
    ]
    usual = {"name": "Robert Smith", "message": "Hello, I would like to know more."}
    return [
        (kind, usual | {"email": f"victim{position}-{n}@example.net"} | fields())
        for position, (kind, number, fields) in enumerate(kinds)
        for n in range(number)
    ]
