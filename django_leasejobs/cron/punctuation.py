"""Clean up text that was pasted from a web page, a word processor or a shell."""

_DASHES = "\u2010\u2011\u2012\u2013\u2014\u2015\u2212"
_INVISIBLE = "\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"
_QUOTES = "'\"`\u2018\u2019\u201a\u201c\u201d\u201e\u00ab\u00bb"

# A table, because Unicode normalisation would also read a superscript as a digit.
_PLAIN = {
    **{code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)},  # full-width ASCII
    **dict.fromkeys(map(ord, _DASHES), "-"),
    **dict.fromkeys(map(ord, _INVISIBLE), ""),
    0x2217: "*",
}


def clean_punctuation(text: str) -> str:
    """Return `text` with ASCII punctuation, and no quotes or spaces around it."""
    return text.translate(_PLAIN).strip().strip(_QUOTES).strip()
