"""A Spark session for a command."""

import os
import shutil
import sys
from pathlib import Path

from pyspark.sql import SparkSession

from shardlearn.errors import InputError


def start_session(master: str | None, remote: str | None) -> tuple[SparkSession, bool]:
    """The session, and whether it runs on this machine and so sees the same files."""
    is_submitted = "PYSPARK_GATEWAY_PORT" in os.environ
    address = remote or master or ("" if is_submitted else "local[*]")
    is_here = address.startswith("local")
    builder = SparkSession.builder.appName("shardlearn")
    if not address.startswith("sc://") and not is_submitted:
        _require_java()
        builder = builder.config(map={"spark.log.level": "OFF", "spark.ui.showConsoleProgress": "false"})
    if is_here:
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)  # the one that has shardlearn
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        memory = f"{1536 + 256 * (os.cpu_count() or 1)}m"
        builder = builder.config(map={"spark.ui.enabled": "false", "spark.driver.memory": memory})
    if address:
        builder = builder.remote(address) if remote else builder.master(address)
    try:
        return builder.getOrCreate(), is_here
    except Exception as error:
        reason = next((line.strip(": ") for line in str(error).splitlines() if "Exception" in line), str(error))
        raise InputError(f"Spark did not start at {address!r}: {reason} Check the address, and Java 17.") from None


def _require_java() -> None:
    home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=Path(home, "bin") if home else None):
        place = f"in JAVA_HOME ({home})" if home else "on the PATH"
        raise InputError(f"Spark needs Java 17 or later, and there is none {place}. Install it, or set JAVA_HOME.")
