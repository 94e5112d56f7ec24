"""Run every benchmark, print the tables, and write them into doc/performance.md (Linux).

It needs two idle cores, and ends with an error if a result disagrees with SVC's.
"""

import sys

import calls
import footprint
import speed
from machine import describe_machine, on_cores
from page import header, row, write_sections

SEED = 20270105  # not one that the code was tuned on
SHAPE = "Trials x channels x windows"


def describe(case):
    return case.name, " x ".join(map(str, case.shape))


def against_peers(n_cores):
    yield header("Job", SHAPE, "Seconds", "Against SVC", "Against intelex", "Difference")
    results = on_cores(n_cores, speed.against_peers, [(case, SEED) for case in speed.CASES])
    for case, (ours, *peers, difference) in zip(speed.CASES, results, strict=True):
        ratios = [f"{peer / ours:.1f}x" for peer in peers]
        yield row(*describe(case), f"{ours:.3f}", *ratios, f"{difference:.4f}")
        if not difference <= speed.TOLERANCE:
            sys.exit(f"{case.name} disagrees with SVC.")


def default_model():
    yield header("Job", SHAPE, "Cores", "Seconds", "Against logistic", "Against LDA", "Against SVC")
    for n_cores, cases in (1, speed.DEFAULT_CASES), (2, speed.DEFAULT_CASES[:1]):
        results = on_cores(n_cores, speed.against_linear, [(case, SEED) for case in cases])
        for case, (ours, *peers) in zip(cases, results, strict=True):
            ratios = [f"{peer / ours:.1f}x" for peer in peers]
            yield row(*describe(case), n_cores, f"{ours:.3f}", *ratios)


def second_core():
    yield header("Job", SHAPE, "`n_jobs=1`", "`n_jobs=2`", "Gain")
    cases = [speed.FIT, speed.DECODE.over(331), speed.GENERALIZE.over(160), speed.TUNE.over(96)]
    cases += [speed.PERMUTE.over(8), speed.SCAN.over(40), speed.PCA.over(48)]
    cases += [speed.SCAN._replace(shape=(300, 30, 16))]
    cases += [case._replace(shape=(120, 60, 331)) for case in (speed.FIT, speed.DECODE, speed.TUNE)]
    results = on_cores(2, speed.second_core, [(case, SEED) for case in cases])
    for case, (one, two) in zip(cases, results, strict=True):
        yield row(*describe(case), f"{one:.2f} s", f"{two:.2f} s", f"{one / two:.2f}x")


def repeats():
    yield header(SHAPE, "`n_repeats=1`", "`n_repeats=3`", "`n_repeats=10`")
    for shape in (580, 172, 2), (120, 60, 16):
        calls = [(count, shape, SEED) for count in (1, 3, 10)]
        costs = on_cores(1, speed.permutation_cost, calls)
        yield row(" x ".join(map(str, shape)), *(f"{1e3 * each:.3f} ms" for each in costs))


def memory_cells(seconds, kept, working):
    return f"{seconds:.2f}", f"{working / 2**20:.0f} MiB", f"{kept / 2**20:.0f} MiB"


def growth():
    yield header("Job", SHAPE, "Seconds", "Working memory", "Kept")
    sizes = [(speed.FIT, 48), (speed.DECODE, 48), (speed.TUNE, 16), (speed.GENERALIZE, 24)]
    cases = [case.over(count * factor) for case, count in sizes for factor in (1, 10)]
    cases += [speed.SCAN._replace(shape=(580, count, 8)) for count in (32, 320)]
    results = on_cores(1, footprint.cost, [(case, SEED) for case in cases])
    for case, cost in zip(cases, results, strict=True):
        yield row(*describe(case), *memory_cells(*cost))


def budget():
    yield header("`working_memory`", SHAPE, "Seconds", "Working memory", "Kept")
    case, budgets = speed.FIT._replace(shape=(20000, 64, 1)), (2048, 1024, 16)
    results = on_cores(1, footprint.cost_within, [(each, case, SEED) for each in budgets])
    for each, cost in zip(budgets, results, strict=True):
        yield row(f"{each} MiB", describe(case)[1], *memory_cells(*cost))


def every_call():
    yield header("Call", *calls.SIZES)
    sizes = [(*size, SEED) for size in calls.SIZES.values()]
    _, *columns = on_cores(1, calls.time_calls, [sizes[0], *sizes])  # the first warms up
    for name in columns[0]:
        yield row(name, *(f"{float(f'{column[name]:.2g}'):g}" for column in columns))


def start_up():
    yield header("First run, which compiles", "Later runs")
    yield row(*(f"{seconds:.1f} s" for seconds in footprint.start_up()))


SECTIONS = {
    "machine": lambda: describe_machine(
        "mne", "scikit-learn", "scikit-learn-intelex", "pyriemann", "lime", "shap", "numba", "numpy"
    ),
    "default": default_model,
    "one-core": lambda: against_peers(1),
    "two-cores": lambda: against_peers(2),
    "n-jobs": second_core,
    "repeats": repeats,
    "growth": growth,
    "budget": budget,
    "calls": every_call,
    "start-up": start_up,
}


if __name__ == "__main__":
    write_sections(SECTIONS)
