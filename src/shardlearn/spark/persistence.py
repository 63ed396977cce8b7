"""Saving a stage as MLlib does, with the ordinary model file inside. It needs no JVM in this process."""

import io
from typing import Any

from pyspark.ml.util import DefaultParamsReader, DefaultParamsWriter, MLReadable, MLWritable

from shardlearn.engine.spark.blobs import read_blob, write_blob
from shardlearn.model_file import read_model, write_model


class _Writer(DefaultParamsWriter):
    def save(self, path: str) -> None:
        content = io.BytesIO()
        if (local := getattr(self.instance, "_local", None)) is not None:
            write_model(local, content)
        write_blob(self.sparkSession, content.getvalue(), str(path), self.shouldOverwrite)
        self.saveImpl(str(path))


class _Reader(DefaultParamsReader):
    def load(self, path: str) -> Any:
        stage = super().load(str(path))
        if content := read_blob(self.sparkSession, str(path)):
            stage._local = read_model(io.BytesIO(content), str(path))
        return stage


class Persistent(MLReadable, MLWritable):
    def write(self) -> _Writer:
        return _Writer(self)

    @classmethod
    def read(cls) -> _Reader:
        return _Reader(cls)
