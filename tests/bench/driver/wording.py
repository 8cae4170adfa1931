"""Numbers and titles as people read them."""


def short(value: float) -> str:
    """Three significant digits: 0.25, 87.1, 1.23k, 45.6M."""
    rounded = float(f"{value:.3g}")
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(rounded) >= size:
            return f"{rounded / size:g}{suffix}"
    return f"{round(rounded, 3):g}"


def times(ratio: float) -> str:
    return f"{ratio:,.0f}×" if ratio >= 99.95 else f"{ratio:#.3g}×"


def heading(title: str) -> str:
    return title[:1].upper() + title[1:]
