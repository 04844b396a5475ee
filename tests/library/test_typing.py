import subprocess
import sys
from pathlib import Path


def test_element_types_flow_through_a_users_chain():
    program = Path(__file__).with_name("typed_program.py")
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", str(program)]
    checked = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout
