"""Makes text from a log safe to show."""

from gpuwhy.model.pattern import lazy

_UNSAFE = lazy("[\x00-\x1f\x7f-\x9f\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """One line, with nothing that a terminal would act on and nothing that reorders text."""
    return text if text.isprintable() else _UNSAFE.sub(" ", text)
