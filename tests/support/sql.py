"""Runs one expression through DuckDB, as the SQL lane would."""

import tempfile
from functools import cache

from stratoflow.columns.batches import Batch, decode_all
from stratoflow.runtime.kernel import Kernel
from stratoflow.runtime.sql.expressions import ExpressionCompiler
from stratoflow.runtime.sql.text import select_list


@cache
def _kernel():
    return Kernel(threads=1, memory=1 << 30, spill_folder=tempfile.gettempdir())


def run_in_sql(expr, batch: Batch):
    """The value of `expr` for each row. Raises `CallFailed` where a Python definition does."""
    query = _kernel().query()
    compiler = ExpressionCompiler([expr], query.register)
    columns = select_list(compiler.columns(expr))
    sql = f"SELECT {columns} FROM {compiler.source(query.scan(batch.shape, [batch]))}"
    return list(decode_all(query.run(sql, expr.shape, 2048)))
