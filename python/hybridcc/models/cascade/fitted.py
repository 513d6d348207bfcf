"""A cascade once it has grown: its state, its outputs, and its file."""

import copy
from typing import Any

from sklearn.utils import assert_all_finite

from hybridcc import _core
from hybridcc.arrays import Array, Floats, native
from hybridcc.io.archive import Contents
from hybridcc.models.cascade import storage
from hybridcc.models.cascade.growth import Round, State
from hybridcc.models.cascade.network import Network
from hybridcc.models.cascade.parameters import CascadeParameters
from hybridcc.models.cascade.prediction import Predictor
from hybridcc.models.preparation.scaling import Scaler
from hybridcc.wording import count

ROUND = "round {round}: {units} units, loss {loss:.4f}, score {score:.4f}, {seconds:.2f} s"
_STOP_REASONS = {
    "stalled": "further rounds gained nothing",
    "solved": "every training row was right",
    "max_units": "max_units was reached",
    "max_time": "max_time was reached",
    "unfinished": "not yet; this is a checkpoint",
}


class FittedCascade(CascadeParameters):
    _run_checks_values = True
    scaler_: Scaler

    def _adopt(self, state: State, earlier: Any) -> None:
        """`earlier` is the model that a warm start began with, or None."""
        assert state.best is not None
        kept = [entry for entry in earlier.history_ if entry["kept"]] if earlier else []
        self.history_: list[Round] = copy.deepcopy(kept + state.history)
        self.network_: Network = state.best.model.network
        self._predictor = Predictor(self.scaler_, self.network_)
        self.n_units_: int = self.network_.units
        self.stop_reason_ = state.stop_reason

    def _run(self, engine: _core.Engine, rows: Array) -> Floats:
        outputs = self._predictor.native.run(engine, native(rows))
        if outputs is None:
            assert_all_finite(rows, estimator_name=type(self).__name__, input_name="X")
            raise ValueError("X must be finite")  # Even if scikit-learn is told to assume so.
        return outputs

    def summary(self) -> dict[str, str]:
        network = self.network_
        weights = sum(layer.weights.size for layer in (*network.hidden, network.output))
        depth = max(network.depths(), default=0)
        return {
            "hidden": f"{count(network.units, 'unit')} in {count(depth, 'layer')}",
            "growth": self.growth,
            "weights": f"{weights:,}",
            "stopped": _STOP_REASONS[self.stop_reason_],
        }

    def _export(self) -> Contents:
        facts = {
            "activations": self.network_.activations,
            "history": self.history_,
            "stop_reason": self.stop_reason_,
        }
        arrays = self.scaler_.arrays("inputs")
        return Contents(facts, arrays | storage.network_arrays(self.network_))

    def _restore(self, contents: Contents) -> None:
        facts, arrays = contents
        self.scaler_ = Scaler.read(arrays, "inputs", self.n_features_in_)
        self.network_ = storage.read_network(arrays, facts["activations"], self.n_features_in_)
        self._predictor = Predictor(self.scaler_, self.network_)
        self.n_units_ = self.network_.units
        self.history_ = list(facts["history"])
        self.stop_reason_ = facts["stop_reason"]
        if self.stop_reason_ not in _STOP_REASONS or not all(map(ROUND.format_map, self.history_)):
            raise ValueError("the history or the reason for stopping is unknown")
