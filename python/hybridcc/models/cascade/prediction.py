"""A scaler and a cascade as one native call."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hybridcc import _core
from hybridcc.models.cascade.network import Network
from hybridcc.models.layers import Layer, Packed
from hybridcc.models.preparation.scaling import Scaler


@dataclass(frozen=True, eq=False)
class Predictor(Packed):
    scaler: Scaler
    network: Network

    @cached_property
    def native(self) -> _core.Predictor:
        scaler, network = self.scaler, self.network
        layers = tuple(self._damped(layer).native for layer in (*network.hidden, network.output))
        return _core.Predictor(scaler.centre, scaler.gain, scaler.limit, layers)

    def _damped(self, layer: Layer) -> Layer:
        """With the scaler's axes in its weights, so that no row need pass through them."""
        axes, correction = self.scaler.axes, self.scaler.correction
        if not axes.size:
            return layer
        weights = layer.weights.astype(np.float64)
        inputs = weights[1 : 1 + len(axes)]
        # Unlike BLAS, einsum rounds alike on any number of threads.
        inputs += np.einsum("ia,au->iu", axes, np.einsum("ai,iu->au", correction, inputs))
        return replace(layer, weights=weights.astype(np.float32))
