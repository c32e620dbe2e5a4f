"""Seeded damage to files: what a slip of the hand or a broken transfer would do."""

import re

import numpy as np

TOKENS = [
    *(
        "",
        " ",
        "\n",
        "\t",
        ",",
        ";",
        ":",
        '"',
        "-",
        "[",
        "]",
        "{",
        "}",
        "[]",
        "{}",
        "#",
        "%",
        "*a",
        "&a",
        "\x00",
    ),
    *(
        "0",
        "-1",
        "2",
        "30",
        "1e308",
        "1e-320",
        "1e999",
        "1e59",
        "1e-59",
        "9" * 400,
        "NaN",
        ".inf",
        "1,5",
        "<1",
    ),
    *("null", "true", "text", '"text"', "value", "total", "epsilon", "é", "−", "[[1]]", "+1/-2", '{"up": 1}'),
]


def mutants(text, seed, count):
    """Copies of the text, as bytes, each with a few tokens or lines replaced, dropped or repeated."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        by_line = rng.random() < 0.2
        parts = text.splitlines(keepends=True) if by_line else re.findall(r'"\w*"|[\w.]+|\s+|.', text)
        words = [i for i, part in enumerate(parts) if re.search(r"\w", part)]
        for _ in range(rng.integers(1, 3)):
            place = int(rng.choice(words) if rng.random() < 0.7 else rng.integers(len(parts)))
            choices = [TOKENS[rng.integers(len(TOKENS))]] * 3 + [
                "",
                parts[place] * 2,
                parts[rng.choice(words)],
            ]
            parts[place] = choices[rng.integers(len(choices))]
        content = "".join(parts).encode()
        yield content[: rng.integers(len(content) + 1)] if rng.random() < 0.05 else content
