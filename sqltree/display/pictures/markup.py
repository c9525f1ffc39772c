"""Builds HTML and SVG elements, and escapes the text in them."""

from html import escape


class Markup(str):
    """Finished markup. Any other string is escaped on its way into an element."""


def tag(name: str, /, *children: str, **attributes: str | float | bool) -> Markup:
    """Build an element. In an attribute's name, a last underscore is dropped and the others become dashes."""
    settings = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_setting(value)}"'
        for key, value in attributes.items()
        if value is not False
    )
    return Markup(f"<{name}{settings}>{joined(*children)}</{name}>")


def joined(*parts: str) -> Markup:
    return Markup("".join(part if isinstance(part, Markup) else _escaped(part) for part in parts))


def _setting(value: str | float | bool) -> str:
    if isinstance(value, str):
        return _escaped(value)
    return "" if value is True else f"{value:.1f}".removesuffix(".0")


def _escaped(text: str) -> str:
    return escape(text).replace("\r", "&#13;")  # a parser would turn a bare carriage return into a line feed
