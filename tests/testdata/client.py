"""Drives the kernel through jupyter_client, and so through libzmq."""

import hmac
import json
import subprocess
import sys
import time
import unittest
from pathlib import Path
from typing import Any

import zmq
from jupyter_client.blocking.client import BlockingKernelClient
from jupyter_client.kernelspec import get_kernel_spec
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

    def socket(self, kind: int) -> zmq.Socket[bytes]:
        socket = zmq.Context.instance().socket(kind)
        socket.rcvtimeo = PATIENCE * 1000
        self.addCleanup(socket.close, 0)
        return socket

    def test_curve(self) -> None:
        self.start(transport_encryption="required")
        code = 'var n int\nfmt.Scan(&n)\nfmt.Print(n, len("' + "x" * 100_000 + '"))'
        _, printed = self.run_cell(code, allow_stdin=True, stdin_hook=lambda _: self.client.input("21"))
        self.assertEqual(printed, "21 100000")

        # Only a client that has the kernel's public key gets through the handshake.
        for key in (None, zmq.curve_keypair()[0], self.manager.curve_publickey):
            beat = self.socket(zmq.REQ)
            if key:
                beat.curve_publickey, beat.curve_secretkey = zmq.curve_keypair()
                beat.curve_serverkey = key
            events = beat.get_monitor_socket(zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED)
            self.addCleanup(events.close, 0)
            beat.heartbeat_ivl = 10  # so that sealed PINGs come between the frames
            beat.heartbeat_timeout = PATIENCE * 1000
            beat.connect(f"tcp://127.0.0.1:{self.manager.hb_port}")
            self.assertTrue(events.poll(PATIENCE * 1000))
            admitted = int.from_bytes(events.recv_multipart()[0][:2], sys.byteorder) == zmq.EVENT_HANDSHAKE_SUCCEEDED
            self.assertEqual(admitted, key == self.manager.curve_publickey)
            beat.disable_monitor()
        time.sleep(0.1)
        beat.send_multipart([b"a", b"", b"b" * 300])
        self.assertEqual(beat.recv_multipart(), [b"a", b"", b"b" * 300])

        self.manager.restart_kernel()
        self.client.wait_for_ready(timeout=PATIENCE)
        self.assertEqual(self.run_cell("fmt.Print(1)")[1], "1")

    def register(self, kind: int, answer_key: bytes) -> tuple[subprocess.Popen[bytes], dict[str, str]]:
        """Plays a launcher that hands the kernel a registration file."""
        launcher = self.socket(kind)
        port = launcher.bind_to_random_port("tcp://127.0.0.1")
        file = {"kernel_id": "k1", "transport": "tcp", "registration_ip": "127.0.0.1", "registration_port": port}
        Path("registration.json").write_text(json.dumps(file | {"signature_scheme": "hmac-sha256", "key": "key"}))
        kernel = subprocess.Popen([*get_kernel_spec("gradbook").argv[:2], "registration.json"], stderr=subprocess.PIPE)
        self.addCleanup(kernel.communicate)
        self.addCleanup(kernel.kill)
        *route, signature, content = launcher.recv_multipart()
        self.assertEqual(signature.decode(), hmac.digest(b"key", content, "sha256").hex())
        launcher.send_multipart([*route, hmac.digest(answer_key, b"ACK", "sha256").hex().encode(), b"ACK"])
        return kernel, json.loads(content)

    def test_registration(self) -> None:
        for kind in (zmq.ROUTER, zmq.REP):
            _, told = self.register(kind, b"key")
            self.assertEqual(told.pop("kernel_id"), "k1")
            self.client = BlockingKernelClient(ip="127.0.0.1", **{name: int(port) for name, port in told.items()})
            self.client.session.key = b"key"
            self.client.start_channels()
            self.addCleanup(self.client.stop_channels)
            self.client.wait_for_ready(timeout=PATIENCE)
            self.assertEqual(self.run_cell("fmt.Print(6 * 7)")[1], "42")

        kernel, _ = self.register(zmq.ROUTER, b"another")
        self.assertEqual(kernel.wait(PATIENCE), 1)
        assert kernel.stderr is not None
        self.assertIn(b"not signed with the key", kernel.stderr.read())


if __name__ == "__main__":
    unittest.main()
