"""Where growth begins: from nothing, from a given network or model, or from a checkpoint."""

from dataclasses import replace

from hybridcc.cascade.boosting import Boosting
from hybridcc.cascade.checkpoint import Saved
from hybridcc.cascade.dataset import Dataset
from hybridcc.cascade.forest import Bins
from hybridcc.cascade.growth import UNFINISHED
from hybridcc.cascade.losses import Score
from hybridcc.cascade.model import CascadeModel
from hybridcc.cascade.network import Network
from hybridcc.cascade.pool import Pool, TreeGrowth
from hybridcc.cascade.validation import Validation
from hybridcc.encoding.encoder import InputEncoder


def open_pool(
    validation: Validation,
    dataset: Dataset,
    encoder: InputEncoder,
    start: Network | None,
    earlier: CascadeModel | None,
    saved: Saved | None,
) -> Pool:
    """`earlier` is the model of a warm start. A collective call."""
    constant = validation.constant()
    neurons = validation.begin(constant, start, warm=earlier is not None)
    trees = _trees(validation, dataset, encoder, constant.score, earlier, saved)
    if trees and not (trees.weights[0] if trees.weights else validation.config.neurons):
        neurons.best, neurons.stop_reason = neurons.latest, "stalled"
    if saved:
        neurons = saved.state
        if not validation.workers.out_of_time():
            if neurons.stop_reason == "max_time":
                neurons.stop_reason = (
                    UNFINISHED if validation.room(neurons.latest) > 0 else "max_units"
                )
            if trees and trees.stop_reason == "max_time":
                trees.stop_reason = UNFINISHED
    return Pool(validation, constant.score, neurons, trees)


def _trees(
    validation: Validation,
    dataset: Dataset,
    encoder: InputEncoder,
    constant: Score,
    earlier: CascadeModel | None,
    saved: Saved | None,
) -> TreeGrowth | None:
    config, inputs = validation.config, dataset.unwhitened
    forest = earlier.forest if earlier else None
    # Without validation rows, nothing could weigh new trees against neurons.
    if not (config.trees and inputs and (validation.holds_out or forest or not config.neurons)):
        return None
    if forest:
        bins = forest.bins
    else:
        shards = validation.workers.shards
        count = min(max((1 << 18) // encoder.n_inputs, 512), 8192)
        rows = shards.concatenate(inputs(dataset.folds[0].train.first(count, shards).rows))
        bins = Bins.of(rows, encoder.whole_inputs(), config.trees.coarseness)
    boosting = Boosting(validation, config.trees, bins, inputs, len(forest.trees) if forest else 0)
    growth = TreeGrowth(boosting, boosting.begin(constant))
    if forest and config.neurons:
        # Its trees may have trained on the rows held out now, which would flatter them.
        growth.weights = forest.network_weight, forest.weight
    if saved and (kept := saved.trees):
        grown = boosting.extended(growth.best, kept.trees)
        growth.best = replace(
            grown if grown.count else growth.best,
            gains=kept.gains,
            blocks=kept.blocks,
            seen=kept.seen,
        )
        growth.stop_reason = kept.stop_reason
    elif forest:
        growth.best = boosting.extended(growth.best, [forest.trees] * len(dataset.folds))
    return growth
