"""Chemical structures, their fingerprints and their scaffolds, computed with the optional RDKit."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
lazy from rdkit import Chem
lazy from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator
lazy from rdkit.Chem.rdMolDescriptors import CalcMolFormula
lazy from rdkit.rdBase import BlockLogs

from decisionplane.data.standardisation import Parent, Standardiser, is_standard, to_plain_smiles
from decisionplane.exceptions import InputError
from decisionplane.utils.arrays import Floats, Labels

_DEFAULT_RADIUS = 2
_DEFAULT_BIT_COUNT = 2048
DEFAULT_FINGERPRINT = f"morgan:{_DEFAULT_RADIUS}:{_DEFAULT_BIT_COUNT}"
_MAX_RADIUS = 8
_MIN_BIT_COUNT = 16
_MAX_BIT_COUNT = 65_536
_MAX_STRUCTURE_LENGTH = 5000
_FINGERPRINT_PATTERN = re.compile(r"morgan(?::(?P<radius>\d{1,6})(?::(?P<bits>\d{1,6}))?)?")


class Molecules:
    """Structures parsed from `texts`, each of which is a SMILES or InChI string.

    Substructures, scaffolds and fingerprints are those of each structure's parent, as `Standardiser` defines it.

    Attributes
    ----------
    is_valid : ndarray of bool of shape (n_texts,)
        False where the text is empty or cannot be parsed.
    is_mixture : ndarray of bool of shape (n_texts,)
        True where the parent is the largest of several compounds.
    """

    def __init__(self, texts: Iterable[str]) -> None:
        try:
            parser_options: Any = Chem.SmilesParserParams()
        except ImportError as error:
            raise InputError(
                'Reading structures needs RDKit: in the clone, run pip install ".[chem]". '
                'To use a table\'s other columns instead, give `smiles="none"`.'
            ) from error
        # Otherwise "C C" would be parsed as methane with the name C.
        parser_options.parseName = False
        texts = [text.strip() for text in texts]
        standardiser = Standardiser()
        with BlockLogs():
            self._molecules = [_parse_structure(text, parser_options) for text in texts]
            parents = [
                Parent(molecule) if molecule is None or is_standard(text) else standardiser.compute_parent(molecule)
                for text, molecule in zip(texts, self._molecules, strict=True)
            ]
        self._parents = [parent.molecule for parent in parents]
        self.is_valid = np.array([molecule is not None for molecule in self._molecules], bool)
        self.is_mixture = np.array([parent.is_from_mixture for parent in parents], bool)

    def count_changed(self) -> int:
        """Return the number of structures that differ from their parent."""
        return sum(
            parent is not molecule and _differs_from_parent(molecule, parent)
            for molecule, parent in zip(self._molecules, self._parents, strict=True)
        )

    def compute_fingerprints(self, name: str, *, standardise: bool = True) -> Floats:
        """Return the bits of the fingerprint `name`, with one row per structure. An invalid structure has NaN.

        Unless `standardise`, they are those of the structures as written.
        """
        molecules = self._parents if standardise else self._molecules
        radius, bit_count = _parse_fingerprint_name(name)
        generator = GetMorganGenerator(radius=radius, fpSize=bit_count)
        X = np.full((len(self._molecules), bit_count), np.nan)
        for row in np.flatnonzero(self.is_valid):
            X[row] = generator.GetFingerprintAsNumPy(molecules[row])
        return X

    def match_substructure(self, smarts: str, *, standardise: bool = True) -> list[bool]:
        """Return whether each structure contains the pattern `smarts`. An invalid structure does not.

        Unless `standardise`, the structures are matched as written.
        """
        is_single_token = smarts.split() == [smarts]
        with BlockLogs():
            pattern: Any = Chem.MolFromSmarts(smarts) if is_single_token else None
        if pattern is None:
            raise InputError(
                f"'{smarts}' is not a SMARTS pattern. Examples are Cl, c1ccccc1 and [OX2H].", parameter="substructure"
            )
        # A pattern such as [#1]O matches only explicit hydrogen atoms.
        needs_hydrogens = any(atom.GetAtomicNum() == 1 for atom in pattern.GetAtoms())

        def has_match(molecule: Any) -> bool:
            if needs_hydrogens:
                molecule = Chem.AddHs(molecule)
            return bool(molecule.HasSubstructMatch(pattern))

        molecules = self._parents if standardise else self._molecules
        return [molecule is not None and has_match(molecule) for molecule in molecules]

    def compute_substructure_labels(self, smarts: str, *, standardise: bool = True) -> Labels:
        """Return the class "with SMARTS" or "without SMARTS" of each structure, or "" if it is invalid."""
        has_match = self.match_substructure(smarts, standardise=standardise)
        labels = np.where(has_match, f"with {smarts}", f"without {smarts}")
        return np.where(self.is_valid, labels, "")

    def compute_parent_smiles(self) -> list[str]:
        """Return a SMILES per structure that is equal for its salts and stereoisomers, or "" if it is invalid."""
        return ["" if parent is None else to_plain_smiles(parent) for parent in self._parents]

    def compute_scaffolds(self) -> list[str]:
        """Return the SMILES of each structure's Bemis-Murcko framework, or "" if the structure is invalid."""
        return ["" if parent is None else _compute_scaffold(parent) for parent in self._parents]


def normalise_fingerprint_name(name: str) -> str:
    """Return `name` in the full form morgan:RADIUS:BITS."""
    radius, bit_count = _parse_fingerprint_name(name)
    return f"morgan:{radius}:{bit_count}"


def make_bit_names(fingerprint_name: str) -> tuple[str, ...]:
    """Return the column names bit0, bit1, ... of a fingerprint."""
    _, bit_count = _parse_fingerprint_name(fingerprint_name)
    return tuple(f"bit{index}" for index in range(bit_count))


def _parse_fingerprint_name(name: str) -> tuple[int, int]:
    """Return the radius and the number of bits in `name`, which has the form morgan[:RADIUS[:BITS]]."""
    match = _FINGERPRINT_PATTERN.fullmatch(name.strip().lower())
    if match:
        radius = int(match["radius"] or _DEFAULT_RADIUS)
        bit_count = int(match["bits"] or _DEFAULT_BIT_COUNT)
        if radius <= _MAX_RADIUS and _MIN_BIT_COUNT <= bit_count <= _MAX_BIT_COUNT:
            return radius, bit_count
    raise InputError(
        f"fingerprint must be morgan:RADIUS:BITS, with a radius up to {_MAX_RADIUS} and {_MIN_BIT_COUNT} to "
        f"{_MAX_BIT_COUNT:,} bits; got '{name}'.",
        parameter="fingerprint",
    )


def _parse_structure(text: str, parser_options: Any) -> Any:
    """Return the RDKit molecule for a SMILES or InChI string, or None if `text` is invalid."""
    if not (0 < len(text) <= _MAX_STRUCTURE_LENGTH and text.isascii()):
        return None
    return Chem.MolFromInchi(text) if "InChI=" in text else Chem.MolFromSmiles(text, parser_options)


def _differs_from_parent(molecule: Any, parent: Any) -> bool:
    """Return whether standardisation changed `molecule`. Its formula decides most cases, and quickly."""
    if CalcMolFormula(molecule, separateIsotopes=True) != CalcMolFormula(parent, separateIsotopes=True):
        return True
    return to_plain_smiles(molecule) != to_plain_smiles(parent)


def _compute_scaffold(parent: Any) -> str:
    """Return the SMILES of the framework of `parent`, or of `parent` itself if it is acyclic."""
    return to_plain_smiles(Chem.MurckoDecompose(parent)) or to_plain_smiles(parent)
