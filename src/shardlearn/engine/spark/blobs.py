"""Bytes stored wherever Spark can write. Its DataFrame API has no plain files, so they go in Parquet."""

from pyspark.sql import SparkSession

_CHUNK = 2**24  # well within a Connect message


def write_blob(spark: SparkSession, content: bytes, path: str, overwrite: bool) -> None:
    """Overwriting clears the whole folder."""
    chunks = [(start, content[start : start + _CHUNK]) for start in range(0, max(len(content), 1), _CHUNK)]
    frame = spark.createDataFrame(chunks, "start long, content binary").coalesce(1)
    frame.write.mode("overwrite" if overwrite else "error").parquet(path)


def read_blob(spark: SparkSession, path: str) -> bytes:
    chunks = spark.read.option("pathGlobFilter", "*.parquet").parquet(path).collect()
    return b"".join(chunk.content for chunk in sorted(chunks, key=lambda chunk: chunk.start))
