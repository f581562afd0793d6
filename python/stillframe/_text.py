"""Users' text, made safe to show."""


def printable(text: str) -> str:
    """Control characters and undecodable bytes are spelt out, so a terminal does not obey them."""
    return "".join(
        letter if letter.isprintable() else letter.encode("unicode_escape").decode()
        for letter in text
    )
