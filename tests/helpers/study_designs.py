"""Simulated studies with a known truth, as data frames that a laboratory might save.

Each function takes a random generator and an `effect`. With `effect=0`, the class has no influence on any measurement.
"""

from functools import partial

import numpy as np
import pandas as pd

CLASS_NAMES = np.array(["control", "case"])
WAVENUMBERS = np.linspace(800, 1800, 126)
# Unrelated ring systems, each with two attachment points.
CORES = (
    "c1({0})ccc2nc(N3CCOCC3)sc2c1{1}",
    "O=C1N({0})C(=O)C2(CCCCC2)N1CC{1}",
    "c1({0})nc(-c2cccs2)cc(C(F)(F)F)c1{1}",
    "C1({0})CN(S(=O)(=O)c2ccc(Cl)cc2)CC1{1}",
    "O=c1c({0})c(-c2ccco2)oc2ccc({1})cc12",
    "c1({0})nn(-c2ccccn2)c(N)c1C(=O){1}",
    "C({0})(=O)N1CCc2c(OC)c(OC)ccc2C1{1}",
    "c1({0})cc2c(cc1{1})OC(C)(C)C(O)C2N",
    "N({0})c1ncnc2c1ncn2C1CCC({1})O1",
    "C1({0})C2CC3CC1CC(NC(=S)N{1})(C2)C3",
    "c1({0})ccc2c(c1)c(CC#N)c({1})n2C(C)=O",
    "O=C(O)C({0})NP(=O)(OCC)C(Cc1ccccc1){1}",
    "c1({0})c(Br)cc(-c2nnc({1})o2)cc1I",
    "C1({0})=CC(=O)C2(C)CCC(C(C)=C)CC2C1{1}",
    "c1({0})sc2nc(SCC=C)n({1})c(=O)c2c1C",
    "C({0})1C(=O)N2C(C(N)=O)=C({1})CSC12",
    "c1({0})ccc(N=Nc2c(O)cccc2{1})c(F)c1F",
    "N1({0})CCN(C(c2ccncc2)C2CC2)C({1})C1=O",
    "c1({0})cnc2ccc(B(O)O)cc2c1OCC#C{1}",
    "O1C({0})C(O)C(O)C(NC(C)=O)C1SCC{1}",
)
SUBSTITUENTS = ("C", "CC", "CCC", "C(C)C", "CO", "CCO", "CF", "CCl", "CCN", "COC")
ACTIVE_SUBSTITUENTS = ("C[N+](=O)[O-]", "CC[N+](=O)[O-]")


def build_frame(values, names, labels, metadata, rng=None):
    """Return the table of an ID, the class, `metadata` and `values`, with its rows shuffled if `rng` is given."""
    frame = pd.concat(
        [pd.DataFrame({"class": CLASS_NAMES[labels], **metadata}), pd.DataFrame(values, columns=names)], axis=1
    )
    if rng is not None:
        frame = frame.iloc[rng.permutation(len(frame))].reset_index(drop=True)
    frame.insert(0, "id", [f"X{number:04}" for number in range(len(frame))])
    return frame


def build_peak_frame(scores, labels, metadata, effect, rng=None):
    """Return a table of log-normal peak areas, of which every fifth differs between the classes by `effect`."""
    scores[:, ::5] += effect * labels[:, None]
    names = [f"peak_{number}" for number in range(scores.shape[1])]
    return build_frame(np.exp(9 + 0.4 * scores).round(1), names, labels, metadata, rng)


def assign_unbalanced_levels(rng, labels, agreement):
    """Return 0 or 1 for each row, equal to its label in the fraction `agreement` of each class."""
    levels = labels.copy()
    for label in (0, 1):
        rows = np.flatnonzero(labels == label)
        levels[rng.choice(rows, round((1 - agreement) * len(rows)), replace=False)] = 1 - label
    return levels


def simulate_independent_peaks(rng, effect=0.0, row_count=60, feature_count=100):
    """No structure beside the class."""
    labels = np.arange(row_count) % 2
    return build_peak_frame(rng.normal(size=(row_count, feature_count)), labels, {}, effect, rng)


def simulate_batch_peaks(rng, effect=0.0, columns=("tray",), agreement=0.85, row_count=80):
    """Each of `columns` has two levels that shift every peak, and that mostly follow the class."""
    labels = np.arange(row_count) % 2
    scores = rng.normal(size=(row_count, 100))
    metadata = {}
    for column in columns:
        levels = assign_unbalanced_levels(rng, labels, agreement)
        scores += 0.6 * np.outer(levels, rng.normal(size=100))
        metadata[column] = np.array(["east", "west"])[levels]
    return build_peak_frame(scores, labels, metadata, effect, rng)


def simulate_specimen_peaks(
    rng, effect=0.0, column=None, specimen_count=24, scan_count=3, feature_count=100, noise=1.0
):
    """Each specimen is scanned `scan_count` times. Only `column`, if given, says which."""
    specimens = np.repeat(np.arange(specimen_count), scan_count)
    scores = rng.normal(size=(specimen_count, feature_count))[specimens]
    scores += noise * rng.normal(size=scores.shape)
    metadata = {column: rng.choice(9000, specimen_count, replace=False)[specimens]} if column else {}
    return build_peak_frame(scores, specimens % 2, metadata, effect, rng)


def simulate_wandering_peaks(rng, effect=0.0, is_randomised=False):
    """The instrument's response is a random walk along the run, in which the controls came first."""
    labels = rng.permutation(80) // 40 if is_randomised else np.arange(80) // 40
    scores = rng.normal(size=(80, 100)) + 0.12 * rng.normal(size=(80, 100)).cumsum(axis=0)
    return build_peak_frame(scores, labels, {"position": np.arange(1, 81)}, effect, rng)


def simulate_daily_peaks(rng, effect=0.0):
    """Five samples of one class were run each day, and the days differ."""
    days = np.repeat(np.arange(16), 5)
    scores = rng.normal(size=(80, 100)) + 0.7 * rng.normal(size=(16, 100))[days]
    dates = pd.Timestamp("2025-03-03") + pd.to_timedelta(days, "D")
    return build_peak_frame(scores, (rng.permutation(16) % 2)[days], {"acquired": dates.strftime("%d.%m.%Y")}, effect)


def simulate_aged_peaks(rng, effect=0.0):
    """The peaks change with age, and the cases are older."""
    labels = np.arange(100) % 2
    ages = rng.normal(48 + 18 * labels, 10)
    scores = rng.normal(size=(100, 100)) + np.outer(ages - 57, 0.04 * rng.normal(size=100))
    return build_peak_frame(scores, labels, {"years": ages.round(1)}, effect, rng)


def draw_spectra(rng, specimens, labels, effect):
    """Return a noisy spectrum of 30 bands for each of the `specimens`. The cases have `effect` more of three bands."""
    bands = np.exp(-0.5 * ((WAVENUMBERS - np.linspace(820, 1780, 30)[:, None]) / 14) ** 2)
    amounts = rng.normal(size=(specimens.max() + 1, 30))[specimens] + 0.5 * rng.normal(size=(len(specimens), 30))
    amounts[:, [4, 13, 22]] += effect * labels[:, None]
    spectra = (np.linspace(0.3, 1, 30) * (1 + 0.03 * amounts)) @ bands
    return spectra * rng.normal(1, 0.05, (len(specimens), 1)) + rng.normal(0, 0.002, spectra.shape)


def build_spectra_frame(spectra, labels, metadata, rng):
    return build_frame(spectra.round(5), [f"{position:g}" for position in WAVENUMBERS], labels, metadata, rng)


def simulate_instrument_spectra(rng, effect=0.0):
    """Two spectrometers differ by a shift of the axis, and each measured mostly one class."""
    labels = np.arange(70) % 2
    instruments = assign_unbalanced_levels(rng, labels, 0.8)
    spectra = draw_spectra(rng, np.arange(70), labels, effect)
    spectra += 0.15 * instruments[:, None] * np.gradient(spectra, axis=1)
    return build_spectra_frame(spectra, labels, {"serial": np.array([4711, 4802])[instruments]}, rng)


def simulate_warming_spectra(rng, effect=0.0, is_randomised=False):
    """A water band fades as the instrument warms up. The controls came first."""
    labels = rng.permutation(70) // 35 if is_randomised else np.arange(70) // 35
    minutes = np.cumsum(rng.uniform(3, 9, 70))
    water_band = np.exp(-0.5 * ((WAVENUMBERS - 1640) / 40) ** 2)
    spectra = draw_spectra(rng, np.arange(70), labels, effect) + 0.2 * np.outer(np.exp(-minutes / 200), water_band)
    times = pd.Timestamp("2025-03-03 08:00") + pd.to_timedelta(minutes, "min")
    return build_spectra_frame(spectra, labels, {"stamp": times.strftime("%Y-%m-%d %H:%M:%S")}, rng)


def simulate_replicate_spectra(rng, effect=0.0):
    """Thirty specimens were each scanned three times, and nothing says which."""
    specimens = np.repeat(np.arange(30), 3)
    return build_spectra_frame(draw_spectra(rng, specimens, specimens % 2, effect), specimens % 2, {}, rng)


def simulate_analogue_series(rng, effect=0.0, analogue_count=7):
    """Twenty series of analogues. Without an `effect` a whole series is active or not; with one, a nitro group is."""
    series = np.repeat(np.arange(len(CORES)), analogue_count)
    labels = rng.permutation(len(series)) % 2 if effect else (rng.permutation(len(CORES)) % 2)[series]
    structures = []
    for core_index, label in zip(series, labels, strict=True):
        first_choices = ACTIVE_SUBSTITUENTS if effect and label else SUBSTITUENTS
        structures.append(CORES[core_index].format(rng.choice(first_choices), rng.choice(SUBSTITUENTS)))
    return build_frame(np.array(structures)[:, None], ["smiles"], labels, {}, rng)


def add_harmless_columns(frame, rng):
    """Return `frame` with ten columns after the class that have nothing to do with it or with the measurements."""
    row_count = len(frame)
    columns = {
        "age": rng.integers(20, 80, row_count),
        "weight": rng.normal(75, 12, row_count).round(1),
        "smoker": rng.integers(0, 2, row_count),
        "colour": rng.choice(["red", "green", "blue"], row_count),
        "freezer": rng.integers(1, 7, row_count),
        "received": (pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, row_count), "D")).astype(str),
        "shelf": rng.choice([f"K{number}" for number in range(20)], row_count),
        "ticket": rng.permutation(row_count) + 1,
        "barcode": [f"Z{number}Q" for number in rng.choice(10**6, row_count, replace=False)],
        "courier": rng.choice(["post", "van"], row_count),
    }
    split = frame.columns.get_loc("class") + 1
    return pd.concat([frame.iloc[:, :split], pd.DataFrame(columns), frame.iloc[:, split:]], axis=1)


NULL_DESIGNS = {
    "two batch columns": partial(simulate_batch_peaks, columns=("tray", "kit"), agreement=0.8),
    "wandering response": simulate_wandering_peaks,
    "one class a day": simulate_daily_peaks,
    "older cases": simulate_aged_peaks,
    "spectra, two instruments": simulate_instrument_spectra,
    "spectra, warming up": simulate_warming_spectra,
    "spectra, unnamed triplicates": simulate_replicate_spectra,
    "analogue series": simulate_analogue_series,
}
EFFECT_DESIGNS = {
    "two batch columns": partial(simulate_batch_peaks, effect=1.0, columns=("tray", "kit"), agreement=0.8),
    "wandering response": partial(simulate_wandering_peaks, effect=1.0, is_randomised=True),
    "one class a day": partial(simulate_daily_peaks, effect=1.5),
    "older cases": partial(simulate_aged_peaks, effect=1.0),
    "spectra, two instruments": partial(simulate_instrument_spectra, effect=2.0),
    "spectra, warming up": partial(simulate_warming_spectra, effect=2.0, is_randomised=True),
    "spectra, unnamed triplicates": partial(simulate_replicate_spectra, effect=2.5),
    "analogue series": partial(simulate_analogue_series, effect=1.0),
}
