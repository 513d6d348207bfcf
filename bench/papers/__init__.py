"""The published systems beside ours. Each module writes one section of docs/papers.md."""
