"""Piecewise direct standardisation: converts a new head's spectra to match the first head's.

Ten samples cannot determine 72 weights band by band: the tube sits differently each time, and a
model depends on differences between bands that are far smaller than that. So the samples are only
used to estimate the few physical ways in which heads can differ. From these, milkspec estimates how
the new head would have read the model's training samples, and fits the weights to those spectra.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from milkspec.quality.adjustment import rounded
from milkspec_head.assessment import standardised
from milkspec_head.bands import BANDS, WAVELENGTHS_NM
from milkspec_models.arrays import Floats
from milkspec_models.model import Model

# The usual size of each way in which heads differ, in the logarithm of reflectance.
_FILTER_SHIFT_NM = 4  # the datasheet allows ±10
_DEPTH, _DEPTH_OF_DIE = 0.07, 0.04  # how much of the light that spreads in the milk comes back
_GLARE_OF_DIE = 0.02
_BAND_GAIN_SIZES = (0.001, 0.004, 0.016, 0.064)  # each band's own gain; the best fit is used
# And of what differs between two readings of one milk.
_DISTANCE, _TURN, _SMUDGE, _NOISE = 0.028, 0.008, 0.006, 0.001
_PLACING_FACTORS = (0.5, 1, 2, 4)  # factors on those; the best fit is used

_CLEAR_EVIDENCE = 3.0  # the logarithm of 20 to 1
_MAX_EXAMPLES = 300
_MIN_REFLECTANCE = 1e-3


@dataclass(frozen=True, eq=False)
class _Difference:
    sizes: Floats  # of each of `_effects`
    evidence: float
    misfits: Floats  # of each shared sample, where 1 is usual


class BandFitter:
    """Spectra are rows of the model's own bands, in reflectance."""

    def __init__(self, model: Model) -> None:
        self._nm = np.array(model.inputs.wavelengths_nm)
        self._places = [WAVELENGTHS_NM.index(int(nm)) for nm in self._nm]
        die_of = {float(nm): die for _, nm, die, _ in BANDS}
        self._dies = np.eye(3)[[die_of[nm] for nm in model.inputs.wavelengths_nm]]
        every = -(-len(model.examples) // _MAX_EXAMPLES)
        self._examples = np.maximum(model.examples[::every], _MIN_REFLECTANCE)

    def differ(self, first: Floats, new: Floats) -> bool:
        """Whether the heads differ by more than two readings on one head would."""
        alike = max(
            self._regress(first, new, 0, care, usual=0).evidence for care in _PLACING_FACTORS
        )
        return self._estimate(first, new).evidence > alike + _CLEAR_EVIDENCE

    def misfits(self, first: Floats, new: Floats) -> Floats:
        """How badly each pair fits being the same milk, as a multiple of the median."""
        misfits = self._estimate(first, new).misfits
        return misfits / np.median(misfits)

    def weights(self, first: Floats, new: Floats) -> list[list[float]]:
        """For each of the sensor's bands, the row that `assessment.standardised` takes."""
        sizes, known = self._estimate(first, new).sizes, self._examples
        halfway = known * np.exp(self._effects(known) @ sizes / 2)
        # Bands that the model does not read stay zero, and so get no weight.
        seen = np.zeros((len(known), len(WAVELENGTHS_NM) + 2))
        seen[:, np.add(self._places, 1)] = known * np.exp(self._effects(halfway) @ sizes)
        rows = np.tile([0.0, 1.0, 0.0, 0.0], (len(WAVELENGTHS_NM), 1))
        for place, wanted in zip(self._places, known.T, strict=True):
            terms = np.column_stack([seen[:, place : place + 3], np.ones(len(known))])
            rows[place] += np.linalg.lstsq(terms, wanted - terms[:, 1])[0]
        return [rounded(*row) for row in rows]

    def corrected(self, spectrum: Floats, weights: list[list[float]]) -> Floats:
        whole = np.zeros(len(WAVELENGTHS_NM))
        whole[self._places] = spectrum
        return np.take(standardised(whole.tolist(), weights), self._places)

    def _effects(self, spectra: Floats) -> Floats:
        """Samples × bands × ways: what each does to the logarithm of a reading, at its usual size.

        The last two for each band, its own gain and contrast, have a size of 1.
        """
        bands, logs = np.eye(len(self._nm)), np.log(spectra)
        effects = (
            (np.gradient(logs, self._nm, axis=1), _FILTER_SHIFT_NM * bands),
            (logs, np.full((len(bands), 1), _DEPTH)),
            (logs, _DEPTH_OF_DIE * self._dies),
            (1 / spectra - 1, _GLARE_OF_DIE * self._dies),
            (np.ones_like(logs), bands),
            (logs - np.log(self._examples).mean(axis=0), bands),
        )
        return np.concatenate([effect[:, :, None] * where for effect, where in effects], axis=2)

    def _estimate(self, first: Floats, new: Floats) -> _Difference:
        tries = (
            self._regress(first, new, *sizes)
            for sizes in product(_BAND_GAIN_SIZES, _PLACING_FACTORS)
        )
        return max(tries, key=lambda difference: difference.evidence)

    def _regress(
        self, first: Floats, new: Floats, anything: float, care: float, usual: float = 1
    ) -> _Difference:
        """Bayesian linear regression, with its marginal likelihood as the evidence."""
        first, new = np.maximum(first, _MIN_REFLECTANCE), np.maximum(new, _MIN_REFLECTANCE)
        ways = self._effects(np.sqrt(first * new))
        priors = np.full(ways.shape[2], usual, dtype=float)
        priors[-2 * len(self._nm) :] = anything
        whitening = np.linalg.inv(np.linalg.cholesky(self._placing())) / care
        design = (whitening @ ways * priors).reshape(first.size, -1)
        seen = (np.log(new / first) @ whitening.T).ravel()

        factor = cho_factor(design.T @ design + np.eye(len(priors)))
        scores = cho_solve(factor, design.T @ seen)
        left = (seen - design @ scores).reshape(first.shape)
        evidence = -(np.sum(left**2) + scores @ scores) / 2
        evidence -= np.log(np.diag(factor[0])).sum() + first.size * np.log(care)
        return _Difference(scores * priors, float(evidence), np.sqrt(np.mean(left**2, axis=1)))

    def _placing(self) -> Floats:
        """The covariance of the difference between two readings of one milk."""
        smudge = _SMUDGE * (600 / self._nm) ** 2
        shared = _DISTANCE**2 + _TURN**2 * self._dies @ self._dies.T + np.outer(smudge, smudge)
        return np.asarray(shared + _NOISE**2 * np.eye(len(self._nm)))
