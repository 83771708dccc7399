"""Write the simulated files of the manual's examples to the current directory. None is a real measurement.

Usage: python examples/make_data.py
"""

from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from openpyxl import Workbook

WAVELENGTHS = np.arange(1100, 1700, 6)
RINGS = ("c1ccccc1", "c1ccncc1", "c1ccsc1", "c1ccoc1", "C1CCCCC1", "C1CCOCC1", "c1cncnc1", "c1ccc2ccccc2c1", "C1CC1")
LINKERS = ("C", "CC", "OC", "NC(=O)", "CCO", "C(C)")
SULFONAMIDE = "NS(=O)(=O)"
SUBSTITUENTS = (SULFONAMIDE, "OC(=O)", "Cl", "N#C", "CO", "FC(F)(F)", "C", "O", "CN(C)", "Br")


def simulate_spectra(rng, effects, replicate_count):
    """Return NIR-like spectra with scatter. Each row of `effects` changes three band amplitudes of one specimen."""
    band_centres = np.linspace(1150, 1650, 7)
    bands = np.exp(-(((WAVELENGTHS - band_centres[:, None]) / 35) ** 2))
    amplitudes = 1 + 0.03 * rng.normal(size=(len(effects), 7))
    amplitudes[:, 1::2] += effects
    X = np.repeat(amplitudes @ bands, replicate_count, axis=0)
    gains = rng.uniform(0.45, 0.55, (len(X), 1))
    offsets = rng.uniform(0.1, 0.2, (len(X), 1))
    noise = 5e-4 * rng.normal(size=X.shape)
    return (X * gains + offsets + noise).round(5)


def write_oils(rng, path, specimen_count, id_prefix):
    """Write duplicate scans of oils from three countries, measured over four days."""
    specimens = np.arange(specimen_count)
    origins = specimens % 3
    metadata = {
        "id": [f"{id_prefix}{specimen}-{scan}" for specimen in specimens for scan in (1, 2)],
        "class": np.repeat(np.array(["Greece", "Italy", "Spain"])[origins], 2),
        "day": np.repeat([f"day {1 + specimen * 4 // specimen_count}" for specimen in specimens], 2),
    }
    X = simulate_spectra(rng, 0.15 * np.eye(3)[origins], replicate_count=2)
    spectra = pl.DataFrame(X, list(map(str, WAVELENGTHS)))
    pl.DataFrame(metadata).hstack(spectra).write_csv(path)


def write_lots(rng):
    """Write triplicate scans of 60 lots of lactose, of which every fourth fails."""
    is_failed = np.arange(60) % 4 == 3
    X = simulate_spectra(rng, np.outer(is_failed, [0, 0.13, 0]), replicate_count=3)
    workbook = Workbook()
    sheet = workbook.active
    sheet.append(["Incoming lactose, NIR"])
    sheet.append(["No.", "Lot", "Result", "Moisture", *(f"{wavelength} nm" for wavelength in WAVELENGTHS)])
    for row_index, spectrum in enumerate(X.tolist()):
        lot_index = row_index // 3
        result = "fail" if is_failed[lot_index] else "pass"
        moisture = round(rng.uniform(4, 5), 2)
        sheet.append([row_index + 1, f"L{2400 + lot_index}", result, moisture, *spectrum])
    workbook.save("lots.xlsx")


def write_new_lots(rng):
    """Write a file each for a passing lot, a failing lot and a different material."""
    effects = {"L2500": [0, -0.03, 0], "L2501": [0, 0.16, 0], "wrong drum": [0.9, -0.6, 0.5]}
    X = simulate_spectra(rng, np.array(list(effects.values())), replicate_count=1)
    Path("today").mkdir(exist_ok=True)
    for name, spectrum in zip(effects, X, strict=True):
        pl.DataFrame({"nm": WAVELENGTHS, "Abs": spectrum}).write_csv(f"today/{name}.csv")


def write_metabolites(rng):
    """Write a peak table with samples in columns, three batches, and values below the detection limit."""
    labels = np.array(["control", "case"] * 40 + ["QC"] * 8 + [""] * 4)
    sample_count = len(labels)
    feature_count = 400
    batches = rng.integers(3, size=sample_count)
    noise = rng.normal(0, 0.5, (sample_count, feature_count))
    batch_effects = rng.normal(0, 0.2, (3, feature_count))
    feature_means = rng.normal(8, 1, feature_count)
    log_intensities = noise + batch_effects[batches] + feature_means
    is_case = labels == "case"
    is_case[-2:] = True  # Two of the four unlabelled samples.
    log_intensities[is_case, :12] += 0.6
    intensities = np.exp(log_intensities).round().astype(int)
    cells = np.where(log_intensities < 6, "<LOD", intensities.astype(str))
    rows = [
        ["Sample", *(f"U{7 * index + 100}X" for index in range(sample_count))],
        ["Label", *labels],
        ["Batch", *(f"B{batch}" for batch in batches)],
    ]
    for index, feature_cells in enumerate(cells.T):
        rows.append([f"M{100 + 2 * index}T{60 + 7 * index % 500}", *feature_cells])
    Path("urine.csv").write_text("".join(",".join(row) + "\n" for row in rows))


def write_structures(rng):
    """Write compounds whose sulfonamides are active, with 1 % of the labels flipped and one invalid SMILES."""
    rows = []
    for index, (ring, linker, substituent) in enumerate(product(RINGS, LINKERS, SUBSTITUENTS)):
        is_active = substituent == SULFONAMIDE
        if rng.random() < 0.01:
            is_active = not is_active
        smiles = f"{substituent}c3ccc(cc3){linker}{ring}"
        rows.append((f"C{index:04}", smiles, "active" if is_active else "inactive"))
    table = pl.DataFrame(rows, ["id", "smiles", "class"], orient="row")
    invalid_row = table[:1].with_columns(id=pl.lit("C9999"), smiles=pl.lit("C1CC("))
    table[:480].vstack(invalid_row).write_csv("actives.csv")
    table[480:].drop("class").write_csv("candidates.csv")


def main():
    rng = np.random.default_rng(0)
    write_oils(rng, "oils.csv", specimen_count=48, id_prefix="oil")
    write_oils(rng, "new.csv", specimen_count=12, id_prefix="new")
    write_lots(rng)
    write_new_lots(rng)
    write_metabolites(rng)
    write_structures(rng)


if __name__ == "__main__":
    main()
