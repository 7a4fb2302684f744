"""Prints a benchmark's result as a Markdown table."""


def print_table(headings: list[str], rows: list[list[str]]) -> None:
    print()
    for row in [headings, ["---"] * len(headings), *rows]:
        print("| " + " | ".join(row + [""] * (len(headings) - len(row))) + " |")
