"""The characters of writing systems that need care when text is cut into words.

Each constant goes between the brackets of a regular expression.
"""

import unicodedata

IDEOGRAPHS = "\u3400-\u9fff"
UNSPACED = f"{IDEOGRAPHS}\u3041-\u30fa\u30fc\uff66-\uff9f\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff"
"""The scripts that put no spaces between words: Chinese, Japanese, Thai, Lao, Burmese and Khmer."""
MARKS = "".join(x for x in map(chr, range(0x300, 0xE00)) if unicodedata.category(x)[0] == "M")
"""Accents, and the vowel signs of Arabic, Hebrew and the scripts of India. They are part of a word,
but Python does not count them as word characters."""
