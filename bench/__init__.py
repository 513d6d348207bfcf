"""Benchmarks beside peers. Run them from the project's root, as `python -m bench.engine`."""
