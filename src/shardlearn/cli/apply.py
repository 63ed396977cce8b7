"""`shardlearn apply`. What a model adds to a table is its own command's to say."""

from importlib import import_module

from shardlearn.cli.desk import Desk
from shardlearn.errors import InputError

_COMMANDS = (
    {"CostSensitiveForest": "classify", "RecordClustering": "records"}
    | dict.fromkeys(("AntColonyClustering", "FrisTax", "GeneticKMeans"), "cluster")
    | dict.fromkeys(("OrthonormalizedPLS", "RegularizedCCA", "RegularizedPCA"), "reduce")
)


def run(desk: Desk, path: str, costs: list[str]) -> None:
    model = desk.load(path).set_params(n_jobs=desk.settings.jobs)
    command = _COMMANDS[type(model).__name__]
    if costs and command != "classify":
        raise InputError(f"--cost is for a model from classify, and this one is from {command}. Leave it out.")
    import_module(f"shardlearn.cli.{command}").apply(desk, model, *[costs] * (command == "classify"))
