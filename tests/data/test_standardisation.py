"""The parent of a chemical structure."""

import pytest
from numpy.testing import assert_array_equal
from rdkit import Chem
from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator

from decisionplane.data.molecules import Molecules

PARENTS = [
    "CN",
    "CCO",
    "NCC(O)=O",
    "CN(C)C(=N)NC(N)=N",
    "C[C@H](N)Cc1c[nH]cn1",
    "CS(=O)c1ccc(cc1)[N+]([O-])=O",
    "C[N+](C)(C)CCOC(C)=O",
    "[O-][n+]1ccccc1",
    "CC(C)Cc1ccc(cc1)C(C)C(O)=O",
]
INERT_ADDITIONS = ["Cl", "[Na+]", "O.O", "[H+].[Br-]", "OC(=O)C(F)(F)F", "Cc1ccc(cc1)S([O-])(=O)=O", "OS(O)(=O)=O"]
ORGANIC_ADDITIONS = ["OC(=O)/C=C\\C(O)=O", "OC(=O)CC(O)(CC([O-])=O)C(O)=O.O", "CS(C)=O", "NCCCC[C@H](N)C(O)=O"]


def assert_parent(structure, parent):
    """Assert that `structure` has the fingerprint and the group name that RDKit gives `parent` as written."""
    molecules = Molecules([structure])
    expected = Chem.MolFromSmiles(parent)
    assert molecules.compute_parent_smiles() == [Chem.MolToSmiles(expected, isomericSmiles=False)], structure
    expected_bits = GetMorganGenerator(radius=2, fpSize=2048).GetFingerprintAsNumPy(expected)
    assert_array_equal(molecules.compute_fingerprints("morgan")[0], expected_bits)


@pytest.mark.parametrize("parent", PARENTS)
def test_counter_ions_and_solvents_do_not_change_the_parent(parent):
    assert_parent(parent, parent)
    assert_parent(f"{parent}.{parent}", parent)
    # Ethanol could be the solvent of an organic addition.
    additions = INERT_ADDITIONS if parent == "CCO" else INERT_ADDITIONS + ORGANIC_ADDITIONS
    for addition in additions:
        assert_parent(f"{parent}.{addition}", parent)
        assert_parent(f"{addition}.{parent}", parent)


@pytest.mark.parametrize(
    ("structure", "parent"),
    [
        ("[NH3+]CCc1ccccc1.[Cl-]", "NCCc1ccccc1"),
        ("[NH3+]CC([O-])=O", "NCC(O)=O"),
        ("c1ccccc1CC(=O)O[Na]", "c1ccccc1CC(=O)O"),
        ("C[N+](C)(C)CC([O-])=O", "C[N+](C)(C)CC(O)=O"),
        ("C[N+](C)(C)O.[Cl-]", "C[N+](C)(C)[O-]"),
        ("[2H]C([2H])([2H])[13CH2]N", "CCN"),
        ("c1ccccc1N(=O)=O", "c1ccccc1[N+]([O-])=O"),
        ("CC[S+](C)[O-]", "CCS(C)=O"),
        ("CC[S+2](C)([O-])[O-]", "CCS(C)(=O)=O"),
        ("CC[N-][N+]#N", "CCN=[N+]=[N-]"),
        ("InChI=1S/C2H7N.ClH/c1-2-3;/h2-3H2,1H3;1H", "CCN"),
        ("CC([O-])=O.[Na+].O", "CC(O)=O"),
        ("[K+].[O-]C(=O)c1ccccc1.CCO", "OC(=O)c1ccccc1"),
        ("[Na+].[Cl-]", "[Na+]"),
        ("Cc1c[nH+]c[nH]1->[2H]", "Cc1c[nH+]c[nH]1->[2H]"),
    ],
)
def test_structure_has_the_expected_parent(structure, parent):
    assert_parent(structure, parent)


def test_mixture_keeps_its_largest_compound():
    molecules = Molecules(["CCCN.CCCCCN.Cl", "CCCCCN.CCCN", "CCCCCN.CCCCC[NH3+].[Cl-]", "CCCCCN", "invalid.Cl"])
    assert molecules.compute_parent_smiles() == ["CCCCCN"] * 4 + [""]
    assert molecules.is_mixture.tolist() == [True, True, False, False, False]
    assert molecules.count_changed() == 3
