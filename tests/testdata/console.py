"""Types into jupyter console, in a pseudo-terminal."""

import os
import sys

import pexpect


def main() -> None:
    arguments = ["-m", "jupyter_console", "--kernel=gradbook", "--no-confirm-exit"]
    env = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    console = pexpect.spawn(sys.executable, arguments, env=env, encoding="utf-8", timeout=60)
    console.logfile_read = sys.stdout

    def prompt(number: int) -> None:
        console.expect(rf"In \[(\x1b\[[0-9;]*m)*{number}\b")

    prompt(1)
    console.send("func triple(n int) int {\r")
    console.expect_exact("...")
    console.send("return 3 * n }\r")
    prompt(2)
    console.send("triple(4115)\r")
    console.expect_exact("12345")
    prompt(3)
    console.sendeof()
    console.expect(pexpect.EOF)
    console.close()
    assert console.exitstatus == 0, console.exitstatus


if __name__ == "__main__":
    main()
