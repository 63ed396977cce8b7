"""The folder that `--out` names."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from shardlearn.atomic import replacing
from shardlearn.cli.settings import MODEL_NAME, REPORT_NAME
from shardlearn.errors import InputError
from shardlearn.estimator import ShardedEstimator
from shardlearn.model_file import write_model


@dataclass(frozen=True)
class ResultFolder:
    path: Path
    result_name: str

    def check(self, inputs: Iterable[Path]) -> "ResultFolder":
        """Before the work, not after it."""
        out, inputs = self.path, [path for path in inputs if path.exists()]
        if not next(folder for folder in (out, *out.absolute().parents) if folder.exists()).is_dir():
            raise InputError(f"--out {out} is a file, or lies under one. Name a folder.")
        for target in (out / self.result_name, out / MODEL_NAME, out / REPORT_NAME):
            if target.is_dir() and target.name != REPORT_NAME:
                raise InputError(f"{target} is a folder, so no result can go there. Give another --out.")
            if target.exists() and any(map(target.samefile, inputs)):
                raise InputError(f"{target} is an input, and the result would replace it. Give another --out.")
        return self

    def fill(self, write_result: Callable[[Path], None], model: ShardedEstimator | None) -> list[str]:
        """The files take their places only once all are whole."""
        paths = [self.path / self.result_name] + [self.path / MODEL_NAME] * (model is not None)
        self.path.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            drafts = [stack.enter_context(replacing(path)) for path in paths]
            write_result(drafts[0])
            if model is not None:
                with drafts[1].open("wb") as file:
                    write_model(model, file)
        if model is not None and (stale := self.path / REPORT_NAME).is_file():
            stale.unlink()  # it shows the model that has just been replaced
        return list(map(str, paths))
