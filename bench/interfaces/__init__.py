"""The time of every interface, beside a peer's."""
