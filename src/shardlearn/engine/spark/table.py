"""Table files that Spark reads. The driver judges their layout and columns from a copy of the first rows."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from pyarrow import parquet
from pyspark.errors import AnalysisException
from pyspark.ml.functions import vector_to_array
from pyspark.sql import Column, DataFrame, SparkSession, functions

from shardlearn.engine.spark.columns import column, is_ml_vector
from shardlearn.engine.spark.text import join_cells, split_lines
from shardlearn.errors import InputError, listing
from shardlearn.tables.grids import Text
from shardlearn.tables.options import ReadOptions
from shardlearn.tables.parquet import MAGIC
from shardlearn.tables.table import HEAD_ROWS, Table
from shardlearn.tables.text_table import TextTable
from shardlearn.tables.writing import csv_header, numeric_marks

_FILE, _POSITION, _ORDER = "shardlearn file", "shardlearn position", "shardlearn order"


def input_files(spark: SparkSession, paths: Sequence[str]) -> list[str]:
    with suppress(AnalysisException):
        if files := spark.read.text(list(paths)).inputFiles():
            return sorted(map(unquote, files))
    raise InputError(f"Spark finds no file at {listing(paths)}. Check the path, as the cluster sees it.")


class SparkTable:
    """`frame` has the table's columns, as text if the files are, and two more that give the rows' order."""

    def __init__(self, spark: SparkSession, paths: Sequence[str], options: ReadOptions, scratch: Path) -> None:
        self.files, lines = input_files(spark, paths), spark.read.text(list(paths))
        lines = lines.selectExpr("binary(value) line", "_metadata.file_path file", "_metadata.file_block_start start")
        literal_path = re.sub(r"([][{}*?\\])", r"\\\1", self.files[0])  # Spark takes every path as a glob
        first_lines = [
            bytes(row[0]) for row in spark.read.text(literal_path).selectExpr("binary(value)").head(HEAD_ROWS)
        ]
        if first_lines and first_lines[0].startswith(MAGIC):
            self.frame = self._read_parquet(spark, paths, scratch)
        else:
            scratch.write_bytes(b"\n".join(first_lines))
        self.head = Table(scratch, options)
        if isinstance(layout := self.head.parts[0].file, TextTable):
            self.frame = self._split(lines, layout, first_lines[: layout.lines_above])

    def marks(self, names: Sequence[str]) -> dict[str, str]:
        """The decimal marks of those columns that hold text."""
        kinds = dict(self.frame.dtypes)
        return {name: self.head.parts[0].decimal_mark(name) for name in names if kinds[name] == "string"}

    def write(self, added: dict[str, Column], used: Sequence[str], folder: str) -> None:
        """The rows in order, with columns added, as a folder of parts."""
        frame = self.frame
        if len(self.files) > 1:  # Spark reads the largest first
            frame = frame.withColumn(_ORDER, functions.monotonically_increasing_id()).orderBy(_FILE, _POSITION, _ORDER)
        frame = frame.select(*map(column, self.head.names), *(values.alias(name) for name, values in added.items()))
        if not self.head.is_text:
            frame.write.mode("overwrite").parquet(folder)
            return
        join = partial(join_cells, frame.columns, numeric_marks(self.head, self.head.parts[0], used))
        header = frame.sparkSession.range(0, 1, 1, 1).select(functions.lit(csv_header(frame.columns)[0].as_py()))
        frame = frame.toDF(*(f"c{i}" for i in range(len(frame.columns))))  # mapInArrow trips over a dot in a name
        header.union(frame.mapInArrow(join, "value string")).write.mode("overwrite").text(folder)

    def _read_parquet(self, spark: SparkSession, paths: Sequence[str], scratch: Path) -> DataFrame:
        frame = spark.read.option("mergeSchema", True).parquet(*paths)
        head = frame.limit(HEAD_ROWS)
        for vectors in filter(is_ml_vector, frame.schema):
            head = head.withColumn(vectors.name, vector_to_array(column(vectors.name)))
        parquet.write_table(head.toArrow(), scratch)
        metadata = functions.col("_metadata")
        return frame.select("*", metadata.file_path.alias(_FILE), metadata.row_index.alias(_POSITION))

    def _split(self, lines: DataFrame, layout: TextTable, heading: list[bytes]) -> DataFrame:
        if not isinstance(layout.grid, Text):
            raise InputError(f"With Spark, give {self.files[0]} as CSV or Parquet; or leave out --engine spark.")
        if layout.grid.encoding.lower().startswith("utf-16"):
            raise InputError(f"Spark cannot cut {self.files[0]}, which is UTF-16, into lines. Save it as UTF-8.")
        width = len(layout.names)
        schema = ", ".join([*(f"c{i} string" for i in range(width + 1)), f"c{width + 1} long"])
        cells = lines.mapInArrow(partial(split_lines, layout, heading), schema)
        return cells.toDF(*layout.names, _FILE, _POSITION)
