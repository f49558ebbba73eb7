"""Markdown output, and the targets that decide the exit status."""

missed = []


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(title, *columns):
    print(f"\n### {title}\n")
    print_row(*columns)
    print("|" + "---|" * len(columns))


def percent(share):
    return f"{100 * share:.1f}"


def check(target, measured, met):
    print(f"- {'Met' if met else 'MISSED'}: {target} ({measured}).", flush=True)
    if not met:
        missed.append(target)
