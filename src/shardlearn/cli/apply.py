"""`shardlearn apply`. What a model adds to a table is its own command's to say."""

from importlib import import_module

from shardlearn.cli.workplace import Workplace

_COMMANDS = {"GeneticKMeans": "cluster"}


def run(workplace: Workplace, path: str) -> None:
    model = workplace.load(path).set_params(n_jobs=workplace.settings.jobs)
    with workplace.rows_for(model) as shards:
        import_module(f"shardlearn.cli.{_COMMANDS[type(model).__name__]}").apply(workplace, model, shards)
