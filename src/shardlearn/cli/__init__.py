"""The `shardlearn` command."""

from shardlearn.cli.app import main

__all__ = ["main"]
