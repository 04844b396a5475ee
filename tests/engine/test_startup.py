from tests.support import processes

SMALL_JOB = """
import sys, stratoflow as sf

with open("in.txt", "w") as file:
    file.write("a b\\nb\\n")
with sf.Pipeline() as p:
    p.read_text("in.txt").flat_map(lambda line: line.lower().split()).frequencies().write_csv("out.csv")
print(*sys.modules)
"""


def test_a_small_job_imports_only_what_it_needs(tmp_path):
    imported = set(processes.run(tmp_path, SMALL_JOB).stdout.split())
    assert sorted((tmp_path / "out.csv").read_text().split()) == ["a,1", "b,2"]
    heavy = {"pandas", "pyarrow.compute", "pyarrow.fs", "rich", "click", "ray", "stratoflow.pig"}
    assert imported & heavy == set()
