"""Structures in a table: fingerprints, scaffold groups and substructure classes."""

import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from rdkit import Chem
from rdkit.Chem import rdFingerprintGenerator

import decisionplane as dp
from tests.helpers.file_writers import format_csv, write_text_file
from tests.helpers.oracles import is_same_partition
from tests.helpers.public_tables import read_shared_frame


def write_molecule_table(directory):
    chains = ["C" * length for length in range(1, 7)]
    rings = ["c1ccccc1", "C1CCCCC1", "c1ccncc1", "C1CCOC1", "c1ccsc1", "C1CC1"]
    rows = [
        [head + chain + ring, name]
        for head, name in (("OC(=O)", "acid"), ("N", "base"))
        for chain in chains
        for ring in rings
    ]
    rows += [["C1CC", "acid"], ["NCc1ccccc1.Cl", "base"]]
    return write_text_file(
        directory / "m.csv", format_csv([["SMILES", "class", "pKa"], *([*row, 4.5] for row in rows)])
    ), rows


def test_read_fingerprints_smiles_and_model_keeps_settings(tmp_path):
    path, rows = write_molecule_table(tmp_path)
    data = dp.read(path, fingerprint="morgan:1:256")
    generator = rdFingerprintGenerator.GetMorganGenerator(radius=1, fpSize=256)
    parents = [smiles.removesuffix(".Cl") for smiles, _ in rows if smiles != "C1CC"]
    assert_array_equal(data.X, [list(generator.GetFingerprint(Chem.MolFromSmiles(smiles))) for smiles in parents])
    assert "(row 74): C1CC" in " ".join(data.notes)
    assert (data.ignored_columns, data.groups[-1]) == (("pKa",), data.groups[36])
    result = dp.study(data, repeats=1, permutations=19)
    assert "tanimoto" in {candidate.setting.get("kernel") for candidate in result.candidates}
    result.save(tmp_path / "out")
    model = dp.load_model(tmp_path / "out")
    new = ["NCCCCCCCc1ccccc1", "not one", "OC(=O)CCCCCCCC1CC1"]
    from_file = dp.read(write_text_file(tmp_path / "new.csv", "\n".join(["smiles", *new])), model=model)
    for assessment in (model.assess(new), model.assess(from_file)):
        assert assessment.predicted.tolist() == ["base", None, "acid"]
        assert "'not one' is not a valid SMILES" in assessment.reason[1]


def test_read_derives_scaffold_groups_and_substructure_labels(tmp_path):
    path, _ = write_molecule_table(tmp_path)
    assert is_same_partition(dp.read(path, group="scaffold").groups[:72], np.arange(72) % 6)
    data = dp.read(path, substructure="[#1]OC=O")
    assert (data.y[:72] == "with [#1]OC=O").tolist() == [True] * 36 + [False] * 36
    with pytest.raises(dp.InputError, match="not a SMARTS"):
        dp.read(path, substructure="C(")


def compute_written_fingerprints(structures):
    """Return the default fingerprints of `structures` as written, computed by RDKit alone."""
    generator = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=2048)
    return np.array([generator.GetFingerprintAsNumPy(Chem.MolFromSmiles(smiles)) for smiles in structures], float)


def write_structures(path, structures):
    rows = [[smiles, "ab"[row % 2]] for row, smiles in enumerate(structures)]
    return write_text_file(path, format_csv([["smiles", "class"], *rows]))


def test_read_takes_substructures_scaffolds_and_groups_from_the_parent(tmp_path):
    structures = ["CN(C)C(=N)NC(N)=N", "CN(C)C(=N)NC(N)=N.Cc1ccc(cc1)S(O)(=O)=O", "[NH3+]CCO.[Cl-]", "ClCCN.CCCCCCN"]
    path = write_structures(tmp_path / "salts.csv", [*structures, "ClCCCO"])
    data = dp.read(path)
    assert is_same_partition(data.groups, [0, 0, 1, 2, 3])
    assert "changed 3 structures" in " ".join(data.notes)
    assert "each mixture was used: 4." in " ".join(data.notes).replace("'", "")
    assert is_same_partition(dp.read(path, group="scaffold").groups, [0, 0, 1, 2, 3])
    chlorine_data = dp.read(path, substructure="Cl")
    assert chlorine_data.y.tolist() == ["without Cl"] * 4 + ["with Cl"]
    assert "changed the class of 2 structures" in " ".join(chlorine_data.notes)


@pytest.mark.parametrize("is_standardised", [True, False])
def test_saved_model_standardises_structures_only_if_its_training_did(tmp_path, is_standardised):
    path, _ = write_molecule_table(tmp_path)
    data = dp.read(path)
    data = replace(data, schema=replace(data.schema, is_standardised=is_standardised))
    result = dp.study(data, method="least-squares", recipe="none", repeats=1, permutations=19)
    model = dp.load_model(write_text_file(tmp_path / "model.json", result.model.to_json()))
    parents = ["NCCc1ccccc1", "OC(=O)CC1CC1"]
    salts = ["NCCc1ccccc1.OC(=O)C(F)(F)F", "[O-]C(=O)CC1CC1.[Na+]"]
    expected_scores = model.assess(compute_written_fingerprints(parents if is_standardised else salts)).score
    new_path = write_structures(tmp_path / "new.csv", salts)
    model_data = dp.read(new_path, model=model)
    for samples in (salts, model_data, dp.read(new_path)):
        assert_array_equal(model.assess(samples).score, expected_scores)
    assert ("as written" in " ".join(model_data.notes)) != is_standardised


@pytest.mark.parametrize(("is_standardised", "expected_label"), [(True, "without Cl"), (False, "with Cl")])
def test_model_matches_its_substructure_as_its_training_did(tmp_path, is_standardised, expected_label):
    rows = [["C" * (row + 1) + ("Cl" if row % 2 else "O"), row % 2 + row / 100, row % 7] for row in range(20)]
    path = write_text_file(tmp_path / "table.csv", format_csv([["smiles", "u", "z"], *rows]))
    data = dp.read(path, substructure="Cl", group="none")
    assert data.schema.is_standardised
    data = replace(data, schema=replace(data.schema, is_standardised=is_standardised))
    result = dp.study(data, method="lda", recipe="none", repeats=1, permutations=19)
    model = dp.load_model(write_text_file(tmp_path / "model.json", result.model.to_json()))
    new_path = write_text_file(tmp_path / "new.csv", format_csv([["smiles", "u", "z"], ["NCCO.Cl", 1, 2]]))
    assert dp.read(new_path, model=model).y.tolist() == [expected_label]


def test_certificate_is_verified_on_the_structures_that_it_was_made_from(tmp_path):
    structures = ["NCCc1ccccc1", "NCCc1ccccc1.Cl", "NCCO", "NCCCO"]
    path = write_structures(tmp_path / "salts.csv", structures)
    data = dp.read(path, fingerprint="morgan:2:2048")
    written_data = dp.Dataset(compute_written_fingerprints(structures), data.y, feature_names=data.feature_names)
    certificate_path = tmp_path / "certificate.json"
    for samples, expected_verdict in ((data, "not_separable"), (written_data, "separable")):
        dp.check_separability(samples).save(certificate_path)
        assert json.loads(certificate_path.read_text())["verdict"] == expected_verdict
        assert dp.verify_certificate(certificate_path, path)
        certificate_path.unlink()


@pytest.mark.slow
def test_salt_changes_no_fingerprint_of_public_structures(tmp_path):
    _, _, table = read_shared_frame("bace_smiles")
    free_path = write_structures(tmp_path / "free.csv", table["smiles"])
    salt_path = write_structures(tmp_path / "salts.csv", table["smiles"] + ".OC(=O)C(F)(F)F")
    assert_array_equal(dp.read(salt_path).X, dp.read(free_path).X)
