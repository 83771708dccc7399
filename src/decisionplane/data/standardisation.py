"""Standardisation of a chemical structure to its parent: the neutral compound without counter-ions or isotopes.

A saved model depends on these rules and tables, because it standardises new structures as it did its training ones.
"""

import re
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

lazy from rdkit import Chem
lazy from rdkit.Chem.MolStandardize import rdMolStandardize

# A SMILES is standard unless it has several fragments, or an atom in brackets other than a stereocentre or [nH].
_NON_STANDARD_TEXT_PATTERN = re.compile(r"InChI=|\.|\[(?!C@@?H?\]|nH\])")
_SALT_METAL_SMARTS = "[Li,Na,K,Rb,Cs,Mg,Ca,Sr,Ba,Al,Zn,Ag]"
# These follow RDKit's own transforms, which write a sulfoxide with charges that a skipped structure would not have.
_FINAL_TRANSFORMS = (
    "Oxide\t[S,P,Se;+1:1]-[O;-1:2]>>[*+0:1]=[O+0:2]\n"
    "Protonated N-oxide\t[#7;+1;H0;!$(*[O-]):1]-[O;H1:2]>>[*+1:1]-[O-1;H0:2]\n"
    "Azide\t[N;-1:1]-[N;+1:2]#[N:3]>>[N+0:1]=[N+1:2]=[N-1:3]\n"
)


class _Rank(IntEnum):
    """How plausible a fragment is as the compound of interest. Greater is more plausible."""

    INERT = 0
    INORGANIC = 1
    SOLVENT = 2
    SALT_FORMER = 3
    COMPOUND = 4


_SMILES_BY_RANK = {
    # Water, mineral acids, complex anions and strong organic acids.
    _Rank.INERT: """
        O N F Cl Br I OS(O)(=O)=O OP(O)(O)=O O[N+]([O-])=O OC(O)=O [O-][Cl+3]([O-])([O-])O SC#N
        F[B-](F)(F)F F[P-](F)(F)(F)(F)F c1ccccc1[B-](c1ccccc1)(c1ccccc1)c1ccccc1
        OC(=O)C(F)(F)F OS(=O)(=O)C(F)(F)F FC(F)(F)S(=O)(=O)NS(=O)(=O)C(F)(F)F
        CS(O)(=O)=O CCS(O)(=O)=O OCCS(O)(=O)=O OS(=O)(=O)CCS(O)(=O)=O COS(O)(=O)=O CCOS(O)(=O)=O
        OS(=O)(=O)c1ccccc1 Cc1ccc(cc1)S(O)(=O)=O Clc1ccc(cc1)S(O)(=O)=O CC1(C)C2CCC1(CS(O)(=O)=O)C(=O)C2
        OS(=O)(=O)c1ccc2ccccc2c1 OS(=O)(=O)c1cccc2c(cccc12)S(O)(=O)=O CCCCCCCCCCCCOS(O)(=O)=O
        Oc1c(cc(cc1[N+]([O-])=O)[N+]([O-])=O)[N+]([O-])=O
        OC(=O)c1cc2ccccc2c(Cc2c(O)c(cc3ccccc23)C(O)=O)c1O
    """,
    _Rank.SOLVENT: """
        CO CCO CCCO CC(C)O CC(O)CO CC(C)=O CC#N CS(C)=O CN(C)C=O CCOCC CCOC(C)=O C1CCOC1 C1COCCO1
        ClCCl ClC(Cl)Cl c1ccccc1 Cc1ccccc1 CCCCCC OC=O CC(O)=O
    """,
    # Acids, and then bases, that form pharmaceutical salts and can also be the compound of interest.
    _Rank.SALT_FORMER: """
        OC(=O)C(O)=O OC(=O)CC(O)=O OC(=O)CCC(O)=O OC(=O)CCCC(O)=O OC(=O)CCCCC(O)=O OC(=O)C=CC(O)=O
        OC(=O)CC(O)C(O)=O OC(=O)C(O)C(O)C(O)=O OC(=O)CC(O)(CC(O)=O)C(O)=O CC(O)C(O)=O OCC(O)=O CCC(O)=O
        OC(=O)C(Cl)Cl OC(=O)C(Cl)(Cl)Cl CCCCCCCCCCCCCCCC(O)=O CCCCCCCCCCCCCCCCCC(O)=O CCCCCCCCC=CCCCCCCCC(O)=O
        OCC(O)C(O)C(O)C(O)C(O)=O OCC(O)C(O)C(O)C(O)C(O)C(O)=O OC(=O)C(O)C(O)C(O)C(O)C(O)=O
        OC1OC(C(O)=O)C(O)C(O)C1O OCC(O)C(OC1OC(CO)C(O)C(O)C1O)C(O)C(O)C(O)=O OCC(O)C1OC(=O)C(O)=C1O
        OC(=O)c1ccccc1 OC(=O)c1ccccc1O OC(=O)c1cc(O)ccc1O OC(=O)C(O)c1ccccc1 OC(=O)CNC(=O)c1ccccc1
        OC(=O)c1ccc2ccccc2c1O OC(=O)c1cc2ccccc2cc1O OC(=O)c1cc(=O)[nH]c(=O)[nH]1 O=C1NS(=O)(=O)c2ccccc12
        OS(=O)(=O)NC1CCCCC1 NC(CC(O)=O)C(O)=O NC(CCC(O)=O)C(O)=O
        NCCCCC(N)C(O)=O NC(CCCNC(N)=N)C(O)=O NC(CCCN=C(N)N)C(O)=O CNCC(O)C(O)C(O)C(O)CO NC(CO)(CO)CO
        C[N+](C)(C)CCO NCCO OCCNCCO OCCN(CCO)CCO OCCN1CCCC1 NCCN C1CNCCN1 C1COCCN1 c1ccncc1
        CNC CC(C)N CC(C)(C)N CCNCC CCN(CC)CC CCN(C(C)C)C(C)C NC1CCCCC1 C1CCC(CC1)NC1CCCCC1
        C(CNCc1ccccc1)NCc1ccccc1 C[N+](C)(C)C CC[N+](CC)(CC)CC CCCC[N+](CCCC)(CCCC)CCCC
    """,
}


class Parent(NamedTuple):
    """A standardised RDKit `molecule`, and whether it was one of several compounds in a mixture."""

    molecule: Any
    is_from_mixture: bool = False


class _FragmentKey(NamedTuple):
    """The criteria for preferring one fragment as the parent, in order of priority. Greater is better."""

    rank: _Rank
    heavy_atom_count: int
    smiles: str
    isomeric_smiles: str


def is_standard(text: str) -> bool:
    """Return whether the notation `text` shows that its structure is its own parent."""
    return not _NON_STANDARD_TEXT_PATTERN.search(text)


def to_plain_smiles(molecule: Any) -> str:
    """Return the canonical SMILES of `molecule`, without stereochemistry or isotopes."""
    return str(Chem.MolToSmiles(molecule, isomericSmiles=False))


class Standardiser:
    """A converter of RDKit molecules to their parents. An instance must not be shared between threads."""

    def __init__(self) -> None:
        # RDKit's type stubs lack most of these signatures.
        standardize: Any = rdMolStandardize
        self._salt_bond_pattern = Chem.MolFromSmarts(f"{_SALT_METAL_SMARTS}-[N,O,S,F,Cl,Br,I]")
        self._isotope_pattern = Chem.MolFromSmarts("[!0*]")
        self._charge_pattern = Chem.MolFromSmarts("[!+0]")
        self._disconnector = standardize.MetalDisconnector()
        self._disconnector.SetMetalNof(self._salt_bond_pattern)
        self._disconnector.SetMetalNon(self._salt_bond_pattern)
        # With `force`, a betaine and its hydrochloride both give the cation.
        self._uncharger = standardize.Uncharger(force=True)
        self._normaliser = standardize.Normalizer()
        self._final_normaliser = standardize.NormalizerFromData(_FINAL_TRANSFORMS, standardize.CleanupParameters())

    def compute_parent(self, molecule: Any) -> Parent:
        """Return the parent of `molecule`.

        It is the largest of the fragments that are least likely to be a counter-ion or a solvent. A structure that has
        nothing else, such as sodium acetate, therefore keeps one of those. A complex whose parts have no valid
        valences is its own parent.
        """
        try:
            return self._select_parent(molecule)
        except Chem.MolSanitizeException:
            return Parent(molecule)

    def _select_parent(self, molecule: Any) -> Parent:
        """Return the most plausible of the neutralised fragments of `molecule`."""
        if molecule.HasSubstructMatch(self._isotope_pattern):
            molecule = _remove_isotopes(molecule)
        if molecule.HasSubstructMatch(self._salt_bond_pattern):
            molecule = self._disconnector.Disconnect(molecule)
        if len(Chem.GetMolFrags(molecule)) == 1:
            return Parent(self._neutralise(molecule))
        fragments = map(self._neutralise, Chem.GetMolFrags(molecule, asMols=True))
        fragments_by_key = {_make_fragment_key(fragment): fragment for fragment in fragments}
        compounds = {key.smiles for key in fragments_by_key if key.rank == _Rank.COMPOUND}
        return Parent(fragments_by_key[max(fragments_by_key)], is_from_mixture=len(compounds) > 1)

    def _neutralise(self, fragment: Any) -> Any:
        """Return `fragment` with protons added or removed to cancel its charges, and with normalised groups."""
        for transform in (
            self._uncharger.uncharge,
            self._normaliser.normalize,
            self._final_normaliser.normalize,
            self._uncharger.uncharge,
        ):
            if not fragment.HasSubstructMatch(self._charge_pattern):
                break
            fragment = transform(fragment)
            Chem.SanitizeMol(fragment)
        return fragment


def _remove_isotopes(molecule: Any) -> Any:
    """Return a copy of `molecule` without isotope labels, in which deuterium is an implicit hydrogen."""
    molecule = Chem.Mol(molecule)
    for atom in molecule.GetAtoms():
        atom.SetIsotope(0)
    return Chem.RemoveHs(molecule)


def _make_fragment_key(fragment: Any) -> _FragmentKey:
    """Return the key by which the neutralised `fragment` competes to be the parent."""
    smiles = to_plain_smiles(fragment)
    heavy_atom_count = fragment.GetNumHeavyAtoms()
    if smiles in _build_rank_table():
        rank = _build_rank_table()[smiles]
    elif any(atom.GetAtomicNum() == 6 for atom in fragment.GetAtoms()):
        rank = _Rank.COMPOUND
    else:
        rank = _Rank.INORGANIC if heavy_atom_count > 1 else _Rank.INERT
    return _FragmentKey(rank, heavy_atom_count, smiles, isomeric_smiles=Chem.MolToSmiles(fragment))


@cache
def _build_rank_table() -> dict[str, _Rank]:
    """Return the rank of each known counter-ion and solvent, by its canonical SMILES."""
    return {
        to_plain_smiles(Chem.MolFromSmiles(smiles)): rank
        for rank, text in _SMILES_BY_RANK.items()
        for smiles in text.split()
    }
