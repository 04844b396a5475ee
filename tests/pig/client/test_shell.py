import os
import pty
import select
import subprocess
import sys
from contextlib import contextmanager

from tests.pig.client.support import LOAD, PIG, eventually, stored

UP, TAB, CTRL_C, CTRL_D = "\x1b[A", "\t", "\x03", "\x04"
# Ctrl-C reaches only a process whose controlling terminal this is.
ATTACH = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"


@contextmanager
def terminal():
    """Gives a function that types keys, and returns what is shown up to some text."""
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "INPUTRC": os.devnull}
    process = subprocess.Popen([sys.executable, "-c", ATTACH, *PIG], stdin=theirs, env=environment)

    def type_(keys, until="grunt> "):
        os.write(ours, keys.encode())
        shown = ""
        while until not in shown:
            assert select.select([ours], [], [], 60)[0], shown
            shown += os.read(ours, 4096).decode()
        return shown

    try:
        type_("")
        yield type_
        assert process.wait(30) == 0
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


def test_a_session_at_a_terminal():
    with terminal() as type_:
        type_(LOAD)
        assert "Did you mean people?" in type_("dump peeple\n")
        assert "Error" in type_("x = FILTER;\n")
        type_("young = FILTER people\n", until=">> ")
        type_("BY age < 30;\n")
        assert "(bob,25)" in type_(f"dump yo{TAB}\n")
        assert "(bob,25)" in type_(f"{UP}\n")
        assert "cy\t36" in type_(f"cat peo{TAB}\n")
        type_(f"names = fore{TAB} young GENERATE nam{TAB};\n")
        type_("STORE names INTO 'out';\n")
        assert stored("out") == ["bob"]
        assert "Nothing was stored" in type_("gone = LOAD 'missing'; STORE gone INTO 'bad';\n")

        type_("slow = STREAM people THROUGH `touch started; sleep 60`; dump slow\n", until="\n")
        eventually(lambda: os.path.exists("started"))
        assert "Interrupted" in type_(CTRL_C)
        assert "(bob)" in type_("dump names\n")
        assert "1   people = LOAD" in type_("history\n")
        type_(CTRL_D, until="\n")
    with terminal() as type_:
        type_(UP, until="history")
        type_("\n")
        type_("quit\n", until="\n")
