"""Time every target against its peer, checking the answers on the way, and print the tables.

Usage: python benchmarks/speed.py [JOB ...]. All jobs take about 10 minutes, nearly all of it the peers'.
"""

import timing  # isort: skip

import sys
from statistics import geometric_mean

from against_pyhf import Case
from inputs import published_workspaces

import growth  # isort: skip

JOBS = {
    "fit": ("fit", "warm pyhf + jax", "20×; 2× on each"),
    "fit_numpy": ("fit", "pyhf's default (numpy)", "200×"),
    "hypotest": ("asymptotic hypotest", "warm pyhf + jax", "25×"),
    "limit": ("limit with bands", "the same search over warm pyhf + jax", "50×"),
    "toys": ("toy hypotest, per toy", "warm pyhf + jax", "50×"),
    "command_line": ("`pyhf-gvm cls`, whole process", "`pyhf cls`, on its better backend", "3× on each"),
    "with_epsilon": ("hypotest with ε = 0.3 on everything", "ours with no ε", "at most 3× the time"),
}


def main(wanted):
    jobs = [job for job in JOBS if job in wanted]
    details, ratios = [], {job: [] for job in jobs}
    for path in published_workspaces() if jobs else []:
        case, row = Case(path), [path.stem]
        for job in jobs:
            ours, theirs = getattr(case, job)()
            row.append(
                f"{ours * 1e3:.3g} ms, "
                + (f"{theirs / ours:.{2 if theirs < 10 * ours else 0}f}×" if theirs else "peer fails")
            )
            if theirs and (job != "command_line" or case.model.config.npars > 50):
                ratios[job].append(theirs / ours)
        details.append(row)
        print(*row, sep=" | ", file=sys.stderr, flush=True)
    summary = [
        (
            *JOBS[job],
            f"{geometric_mean(found):.3g}× ({min(found):.3g} to {max(found):.0f}; {len(found)} files)",
        )
        for job, found in ratios.items()
    ]
    if "growth" in wanted:
        summary += growth.rows()
    timing.print_table(["job", "against", "target", "measured"], summary)
    if details:
        timing.print_table(["file", *jobs], details)


if __name__ == "__main__":
    known = [*JOBS, "growth"]
    if unknown := set(sys.argv[1:]) - set(known):
        sys.exit(f"Unknown jobs: {', '.join(unknown)}. Choose from: {', '.join(known)}.")
    main(sys.argv[1:] or known)
