"""Redundant parallel Hopfield networks."""

import timeit
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bench.datasets import orl_images, orl_splits
from bench.papers.page import marked, percent, prose, table, verdict
from hybridcc import HopfieldClassifier
from hybridcc.arrays import Array
from hybridcc.estimators.hopfield import MOST_UPDATES, Networks
from hybridcc.parallel import Workers

TRIALS, PEOPLE, NETWORKS = 1800, 5, range(1, 10)
STORED = (2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 30, 40)


def _outcomes(model: Any, probes: Array, people: Array) -> Array:
    """The shares that are right, wrong and without a match."""
    none, right = model.rejects(probes), model.predict(probes) == people
    return np.mean([right & ~none, ~right & ~none, none], axis=1)


def _protocol(images: Array, networks: int, **parameters: Any) -> Array:
    """Each draw of five people gives five trials: one unseen image of each."""
    rng, results = np.random.default_rng(0), []
    for _ in range(TRIALS // PEOPLE):
        own = np.array([images[p, rng.permutation(10)] for p in rng.permutation(40)[:PEOPLE]])
        model = HopfieldClassifier(networks, random_state=0, **parameters)
        model.fit(np.concatenate(own[:, :networks]), np.repeat(np.arange(PEOPLE), networks))
        results.append(_outcomes(model, own[:, -1], np.arange(PEOPLE)))
    return np.mean(results, axis=0)


def _forty(images: Array, per_person: int, **parameters: Any) -> Array:
    model = HopfieldClassifier(image_shape=images.shape[2:], random_state=0, **parameters)
    splits = orl_splits(per_person, images)
    return np.mean([_outcomes(model.fit(s.X, s.y), s.X_test, s.y_test) for s in splits], axis=0)


def _network(patterns: Array, neurons: int) -> Networks:
    return Networks(patterns, np.array([0, len(patterns)]), neurons)


def _capacity(patterns: Array, neurons: int, stored: int) -> float:
    """How often a stored face, given as the probe, stays as it is."""
    rng, engine, still = np.random.default_rng(0), Workers().engine, []
    for _ in range(1000):
        own = patterns[rng.permutation(40)[:stored], rng.integers(10, size=stored)]
        still.append(_network(own, neurons).recall(engine, own).updates.diagonal() == 0)
    return float(np.mean(still))


def _dense_recall(weights: Array, states: Array) -> Array:
    """All probes at once, which suits BLAS best."""
    states, moving = states.copy(), np.arange(len(states))
    for _ in range(MOST_UPDATES + 1):
        fields = states[moving] @ weights
        after = np.where(fields == 0, states[moving], np.sign(fields))
        changed = (after != states[moving]).any(axis=1)
        states[moving] = after
        if not len(moving := moving[changed]):
            break
    return states


def _speed(patterns: Array, neurons: int) -> tuple[float, float]:
    """Seconds a probe, ours and NumPy's, for one network of five people and all 400 images."""
    stored, probes = patterns[:PEOPLE, 0].copy(), np.concatenate(patterns)
    signs, states = (
        2 * np.unpackbits(bits.view("u1"), 1, neurons, "little").astype("f4") - 1
        for bits in (stored, probes)
    )
    weights = signs.T @ signs
    np.fill_diagonal(weights, 0)
    network, engine = _network(stored, neurons), Workers().engine
    reached = _dense_recall(weights, states) @ signs.T == neurons
    if not np.array_equal(reached, network.recall(engine, probes).updates >= 0):
        raise RuntimeError("the two forms of recall disagree")
    ours, dense = (
        min(timeit.repeat(recall, number=1, repeat=3)) / len(probes)
        for recall in (
            lambda: network.recall(engine, probes),
            lambda: _dense_recall(weights, states),
        )
    )
    return ours, dense


def section(orl: Path, by_networks: Axes, by_load: Axes) -> Iterator[str]:
    images = orl_images(orl)
    curve = np.array([_protocol(images, networks) for networks in NETWORKS])
    everyone = HopfieldClassifier(10, random_state=0).fit(
        np.concatenate(images), np.repeat(np.arange(40), 10)
    )
    patterns = everyone.networks_.patterns[everyone.owners_.argsort(kind="stable")].reshape(
        40, 10, -1
    )
    neurons = everyone.networks_.neurons
    capacity = {stored: _capacity(patterns, neurons, stored) for stored in STORED}
    ours, dense = _speed(patterns, neurons)

    def row(name: str, shares: Array, goal: float = 0) -> list[str]:
        return [name, *map(percent, shares, [goal, 0, 0], [1] * 3)]

    yield "## Redundant parallel Hopfield networks"
    yield prose(f"""Kim and Kiatama. Each network stores one image of each of five random people,
    in {neurons:,} neurons, and the probe is an unseen image of one of them; {TRIALS:,} trials.""")
    yield table(
        ["", "right", "wrong", "no match"],
        ["one network, published", "about 30%", "", ""],
        row("one network, ours", curve[0]),
        ["nine networks, published", "80%", "12%", "8%"],
        row("nine networks, ours", curve[-1], 0.8),
        row("the same with a clip limit of 2", _protocol(images, 9, clip_limit=2)),
        row("40 people, 9 training images, ten splits", _forty(images, 9), 0.8),
        row("the same with five people in a network", _forty(images, 9, capacity=5)),
        row("40 people, 5 training images and 4 fabricated", _forty(images, 5), 0.8),
    )
    yield table(["networks", *NETWORKS], ["right", *(percent(s, digits=1) for s in curve[:, 0])])
    yield table(
        ["faces stored", *STORED], ["stable", *(percent(s, digits=0) for s in capacity.values())]
    )
    ratio = marked(f"{dense / ours:,.0f}×", dense >= 100 * ours)
    yield prose(f"""{verdict("one network recalls five stored faces perfectly", capacity[5] == 1)}
    Rounded, {capacity[5]:.1%} of five stay as they are, and of six {capacity[6]:.1%},
    where the paper has
    99%. Recall takes {1e6 * ours:.1f} µs a probe and network: {ratio} faster than NumPy's
    {1e3 * dense:.1f} ms with the dense weights and 400 probes at once.""")
    yield prose("""The paper gives no clip limit for CLAHE, and it decides the result; ours is 40,
    on 8 × 8 tiles. All neurons are updated at once, and one whose field is zero keeps its state. Of
    networks that tie, the one wins whose image overlaps the probe most. Fabricated images are
    mirrored, or moved by a fortieth of a side. More than five people are stored three to a network,
    and only the five whom the probe overlaps most can win. A recall counts only if the overlap was
    above the median between two people's images. That rejects noise, but few strangers.""")

    for shares, name in zip(curve.T, ("right", "wrong", "no match"), strict=True):
        by_networks.plot(NETWORKS, 100 * shares, "o-", label=f"ours, {name}")
    by_networks.plot([1, 9], [30, 80], "k*", markersize=10, label="published, right")
    by_networks.set(title="Hopfield, five people", xlabel="networks", ylabel="% of trials")
    by_load.plot(STORED, 100 * np.array(list(capacity.values())), "o-", label="ours")
    by_load.plot([5, 6], [100, 99], "k*", markersize=10, label="published")
    by_load.set(title="Hopfield, recall capacity", xlabel="faces stored", ylabel="% recalled")
