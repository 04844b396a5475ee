"""TPC-H tables, made by tpchgen-cli (the `benchmarks` extra). TPC-H is a benchmark of the TPC."""

import subprocess
import sysconfig
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Literal


def table(name: str, format: Literal["tbl", "csv"] = "tbl", scale: float = 1) -> Callable[[Path], Path]:
    """An input for a `Benchmark`. "tbl" is cut by `|`, also at a line's end; "csv" has a header."""

    def make(folder: Path) -> Path:
        path = folder / f"tpch-{scale:g}-{name}.{format}"
        if not path.exists():
            generator = Path(sysconfig.get_path("scripts"), "tpchgen-cli")
            with tempfile.TemporaryDirectory(dir=folder) as unfinished:
                options = f"--scale-factor={scale}", f"--tables={name}", f"--output-dir={unfinished}"
                subprocess.run([generator, format, *options], check=True)
                Path(unfinished, f"{name}.{format}").rename(path)
        return path

    return make
