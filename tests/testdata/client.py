"""Drives the kernel through jupyter_client, and so through libzmq."""

import sys
import time
import unittest
from typing import Any

from jupyter_client.manager import KernelManager

PATIENCE = 60


class Client(unittest.TestCase):
    def start(self, **options: str) -> None:
        self.manager = KernelManager(kernel_name="gradbook", **options)
        self.manager.start_kernel()
        self.addCleanup(lambda: self.manager.has_kernel and self.manager.shutdown_kernel(now=True))
        self.client = self.manager.blocking_client()
        self.client.start_channels()
        self.addCleanup(self.client.stop_channels)
        self.client.wait_for_ready(timeout=PATIENCE)

    def run_cell(self, code: str, **options: Any) -> tuple[dict[str, Any], str]:
        printed: list[str] = []
        reply = self.client.execute_interactive(
            code, timeout=PATIENCE, output_hook=lambda m: printed.append(m["content"].get("text", "")), **options
        )
        return reply["content"], "".join(printed)

    def test_interrupt_restart_and_shutdown(self) -> None:
        self.start()
        self.run_cell("x := 41")
        self.client.execute('fmt.Println("running")\nfor {}')
        queued = self.client.execute("x = 0")
        while self.client.get_iopub_msg(timeout=PATIENCE)["msg_type"] != "stream":
            pass
        time.sleep(0.3)
        self.assertTrue(self.client.hb_channel.is_beating())
        self.manager.interrupt_kernel()
        while (reply := self.client.get_shell_msg(timeout=PATIENCE))["parent_header"]["msg_id"] != queued:
            pass
        self.assertEqual(reply["content"]["status"], "aborted")
        self.assertEqual(self.run_cell("fmt.Print(x + 1)")[1], "42")

        self.manager.restart_kernel()
        self.client.wait_for_ready(timeout=PATIENCE)
        content, _ = self.run_cell("x")
        self.assertEqual((content["status"], content["execution_count"]), ("error", 1))

        assert self.manager.provisioner is not None
        process = vars(self.manager.provisioner)["process"]
        self.manager.shutdown_kernel()
        self.assertEqual(process.returncode, 0)

    @unittest.skipIf(sys.platform == "win32", "Windows has no ipc transport")
    def test_ipc_and_input(self) -> None:
        self.start(transport="ipc", ip="kernel")
        code = "var n int\nfmt.Scan(&n)\nfmt.Print(2 * n)"
        _, printed = self.run_cell(code, allow_stdin=True, stdin_hook=lambda _: self.client.input("21"))
        self.assertEqual(printed, "42")


if __name__ == "__main__":
    unittest.main()
