"""Prints a Markdown table a row at a time, as its figures arrive."""


def head(*names: str) -> None:
    row(*names)
    row(*["---"] * len(names))


def row(*cells: str | float | None) -> None:
    def shown(cell: str | float | None) -> str:
        if isinstance(cell, float):
            return f"{cell:,.0f}" if cell >= 100 else f"{cell:#.3g}"
        return cell or "–"

    print(f"| {' | '.join(map(shown, cells))} |", flush=True)
