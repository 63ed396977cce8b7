"""`shardlearn apply`."""

from pathlib import Path

from shardlearn.cli.console import Console
from shardlearn.cli.settings import Settings
from shardlearn.cli.workplace import MODEL_NAME, Workplace
from shardlearn.model_file import load


def run(settings: Settings, console: Console, path: Path) -> None:
    model = load(path / MODEL_NAME if path.is_dir() else path).set_params(n_jobs=settings.jobs)
    workplace = Workplace(settings, console)
    with workplace.rows_for(model) as shards:
        labels, cost = model.predict(shards), -model.score(shards)
    console.summary |= {"n_clusters": model.n_clusters, "inertia": cost}
    console.say(f"Placed them in {model.n_clusters} clusters: cost {cost:.7g}.")
    workplace.write({"cluster": labels})
