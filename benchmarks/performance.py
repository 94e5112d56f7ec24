"""Time mne-eap beside MNE's decoders, and write the tables into the manual (Linux).

It needs two idle cores, and ends with an error if a result disagrees with SVC's. MNE_EAP_TEST_DATA
names the folder of recordings. The arguments name sections; the default is all.
"""

import sys

import calls
import footprint
import speed
from machine import describe_machine, on_cores
from page import header, row, write_sections
from real_data import subject

SEED = 20270109  # not one that the code was tuned on
SHAPE = "Trials x channels x windows"


def describe(case):
    return case.name, " x ".join(map(str, case.shape))


def against_peers(n_cores, cases):
    yield header("Job", SHAPE, "Seconds", "Against SVC", "Against intelex", "Difference")
    results = on_cores(n_cores, speed.against_peers, [(case, SEED) for case in cases])
    for case, (ours, *peers, difference) in zip(cases, results, strict=True):
        ratios = [f"{peer / ours:.1f}x" for peer in peers]
        yield row(*describe(case), f"{ours:.3f}", *ratios, f"{difference:.4f}")
        if not difference <= speed.TOLERANCE:
            sys.exit(f"{case.name} disagrees with SVC.")


def default_model(first_column, cases):
    peers = [f"Against {name}" for name in ("logistic regression", "LDA", "`SVC`", "intelex")]
    yield header(first_column, SHAPE, "Seconds", *peers)
    results = on_cores(1, speed.against_linear, [(case, SEED) for case in cases])
    for case, (ours, *peers) in zip(cases, results, strict=True):
        yield row(*describe(case), f"{ours:.2f}", *(f"{peer / ours:.1f}x" for peer in peers))


def real_recordings():
    cases = [
        speed.DECODE._replace(name=name, shape=subject(name, 1).X.shape, recording=name)
        for name in ("Pictures", "N400", "Vectorview", "Muse")
    ]
    return default_model("Recording", cases)


def second_core():
    yield header("Job", SHAPE, "`n_jobs=1`", "`n_jobs=2`", "Gain")
    cases = [speed.DECODE.over(96), speed.DECODE._replace(shape=(120, 60, 331))]
    cases += [speed.GENERALIZE.over(64), speed.TUNE.over(24), speed.PERMUTE.over(8)]
    cases += [speed.SCAN.over(32), speed.PCA]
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
    sizes = [(speed.FIT, 24), (speed.DECODE, 24), (speed.TUNE, 8), (speed.GENERALIZE, 16)]
    cases = [case.over(count * factor) for case, count in sizes for factor in (1, 10)]
    cases += [speed.SCAN._replace(shape=(580, count, 4)) for count in (32, 320)]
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
    "real-speed": real_recordings,
    "default": lambda: default_model("Job", speed.DEFAULT_CASES),
    "one-core": lambda: against_peers(1, speed.CASES),
    "two-cores": lambda: against_peers(2, [speed.FIT.over(96), speed.DECODE.over(48), speed.TUNE]),
    "n-jobs": second_core,
    "repeats": repeats,
    "growth": growth,
    "budget": budget,
    "calls": every_call,
    "start-up": start_up,
}


if __name__ == "__main__":
    write_sections(SECTIONS)
