"""`python -m shardlearn`."""

from shardlearn.cli import main

main()
