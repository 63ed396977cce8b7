"""`shardlearn apply`. What a model adds to a table is its own command's to say."""

from importlib import import_module

from shardlearn.cli.workplace import Workplace
from shardlearn.errors import InputError

_COMMANDS = {
    "CostSensitiveForest": "classify",
    "GeneticKMeans": "cluster",
    "AntColonyClustering": "cluster",
} | dict.fromkeys(("OrthonormalizedPLS", "RegularizedCCA", "RegularizedPCA"), "reduce")


def run(workplace: Workplace, path: str, costs: list[str]) -> None:
    model = workplace.load(path).set_params(n_jobs=workplace.settings.jobs)
    command = _COMMANDS[type(model).__name__]
    if costs and command != "classify":
        raise InputError(f"--cost is for a model from classify, and this one is from {command}. Leave it out.")
    extra = [costs] * (command == "classify")
    with workplace.rows_for(model) as shards:
        import_module(f"shardlearn.cli.{command}").apply(workplace, model, shards, *extra)
