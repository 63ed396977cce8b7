"""Spark's pages of Java, as one sentence where the cause is ours to name."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from shardlearn.errors import InputError


@contextmanager
def plain_errors(of_any_cause: bool = False) -> Iterator[None]:
    """A program is better served by Spark's own exception where the cause is not ours; a command line is not."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if ours := re.search(r"shardlearn\.errors\.InputError: (.*)", str(error)):
            raise InputError(ours[1]) from None
        if missing := re.search(r"ModuleNotFoundError: No module named '?([\w]+)", str(error)):
            raise InputError(
                f"Spark's executors cannot import {missing[1]}. Install shardlearn[spark] on every executor, "
                "and point PYSPARK_PYTHON at the Python that has it."
            ) from None
        if of_any_cause and type(error).__module__.startswith(("pyspark", "py4j")):
            causes = re.findall(r"(?:Exception|Error): (.+)", str(error)) or str(error).strip().splitlines()[:1]
            raise InputError(f"Spark failed: {causes[-1][:500]}") from None
        raise
