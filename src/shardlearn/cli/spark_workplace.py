"""A command whose files Spark reads and writes."""

import io
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pyarrow import parquet
from pyspark.errors import AnalysisException
from pyspark.sql import Column, SparkSession

from shardlearn.cli.console import Console
from shardlearn.cli.desk import Desk
from shardlearn.cli.results import ResultFolder
from shardlearn.cli.settings import MODEL_NAME, REPORT_NAME, Settings
from shardlearn.cli.workplace import Output, Workplace
from shardlearn.engine.shards import Needs, Source
from shardlearn.engine.spark.blobs import read_blob, write_blob
from shardlearn.engine.spark.faults import plain_errors
from shardlearn.engine.spark.rows import Reading
from shardlearn.engine.spark.session import start_session
from shardlearn.engine.spark.shards import Frame, detach, use_spark
from shardlearn.engine.spark.table import SparkTable, input_files
from shardlearn.errors import InputError
from shardlearn.estimator import ShardedEstimator
from shardlearn.model_file import read_model, write_model
from shardlearn.reporting.page import Report
from shardlearn.tables.options import ReadOptions
from shardlearn.tables.writing import result_name


class SparkDesk(Desk):
    def __init__(self, settings: Settings, console: Console, stack: ExitStack) -> None:
        super().__init__(settings, console)
        self._spark, self._is_here = start_session(settings.master, settings.remote)
        stack.enter_context(plain_errors(of_any_cause=True))
        self._scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="shardlearn-")))

    def open_tables(self) -> Workplace:
        return SparkWorkplace(self.settings, self.console, self._spark, self._is_here, self._scratch)

    def sending_tasks(self) -> AbstractContextManager[Any]:
        return use_spark(self._spark)

    def load(self, path: str) -> Any:
        if Path(path).is_file() or Path(path, MODEL_NAME).is_file():
            return super().load(path)
        path = path.rstrip("/")
        try:
            content = read_blob(self._spark, path if path.endswith(MODEL_NAME) else f"{path}/{MODEL_NAME}")
        except AnalysisException:
            raise InputError(f"There is no model at {path}. A fit writes {MODEL_NAME} into its --out folder.") from None
        return read_model(io.BytesIO(content), path)

    def _save(self, report: Report) -> str:
        """Beside the model: where Spark wrote that, as a folder of one part."""
        out = str(self.settings.out).rstrip("/")
        if Path(out, MODEL_NAME).is_file():
            return super()._save(report)
        page = self._spark.createDataFrame([(report.html,)], "value string").coalesce(1)
        page.write.mode("overwrite").text(path := f"{out}/{REPORT_NAME}")
        return path


class SparkWorkplace(Workplace):
    """Where Spark runs on this machine, the results are the usual files. Elsewhere each is a folder of parts."""

    def __init__(self, settings: Settings, console: Console, spark: SparkSession, is_here: bool, scratch: Path) -> None:
        head = Path(tempfile.mkdtemp(dir=scratch), "head")
        console.aliases[str(head)] = input_files(spark, settings.tables)[0]
        table = SparkTable(spark, settings.tables, ReadOptions(*settings.dialect), head)
        super().__init__(settings, console, table.head)
        self._spark_table, self._spark, self._scratch, out = table, spark, scratch, settings.out
        self._folder = None
        if out is not None and is_here and not urlsplit(out).scheme:
            inputs = [Path(urlsplit(file).path) for file in table.files]
            self._folder = ResultFolder(Path(out), result_name(self._table)).check(inputs)
        elif out is not None and any(f"{Path(urlsplit(out).path)}/result." in file for file in table.files):
            raise InputError(f"{out} holds an input, and the result would replace it. Give another --out.")

    def _source(self, needs: Needs) -> Source:
        selection = self._table.select(self._used, needs.texts, self.targets, needs.target == "labels", None)
        numbers = {*selection.columns} - {*selection.texts, *(selection.targets if selection.are_labels else ())}
        reading = Reading(selection, self._spark_table.marks(sorted(numbers)))
        return Frame(self._spark_table.frame, reading, list(needs.features or ()))

    def _reopen(self, settings: Settings, console: Console) -> Workplace:
        return SparkWorkplace(settings, console, self._spark, False, self._scratch)

    def _write(self, scored: Column, outputs: Sequence[Output], model: ShardedEstimator | None) -> list[str]:
        added = {output.name: output.of(scored) for output in outputs}
        if model is not None:
            detach(model)
        if self._folder is not None:
            return self._folder.fill(partial(self._write_one_file, added), model)
        out = str(self.settings.out).rstrip("/")
        paths = [f"{out}/{result_name(self._table)}"]
        self._spark_table.write(added, self._used, paths[0])
        if model is not None:
            write_model(model, content := io.BytesIO())
            paths.append(f"{out}/{MODEL_NAME}")
            write_blob(self._spark, content.getvalue(), paths[1], overwrite=True)
        return paths

    def _write_one_file(self, added: dict[str, Column], path: Path) -> None:
        with tempfile.TemporaryDirectory(prefix=".parts-", dir=path.parent) as folder:
            self._spark_table.write(added, self._used, f"file://{Path(folder).absolute()}")
            parts = sorted(Path(folder).glob("part-*"))
            if self._table.is_text:
                with path.open("wb") as result:
                    for part in parts:
                        with part.open("rb") as lines:
                            shutil.copyfileobj(lines, result)
            else:
                with parquet.ParquetWriter(path, parquet.read_schema(parts[0])) as writer:
                    for batch in (batch for part in parts for batch in parquet.ParquetFile(part).iter_batches()):
                        writer.write_batch(batch)
