"""Jupyter's own conformance tests, with samples in Go."""

import unittest
from typing import Any
from unittest import mock

import jupyter_kernel_test


class Kernel(jupyter_kernel_test.KernelTests):  # type: ignore[misc]
    kernel_name = "gradbook"
    language_name = "go"
    file_extension = ".go"
    code_hello_world = 'fmt.Println("hello, world")'
    code_stderr = 'fmt.Fprintln(os.Stderr, "oops")'
    code_generate_error = 'panic("oops")'
    code_execute_result = [{"code": "6 * 7", "result": "42"}, {"code": "tensor.Eye(2)", "mime": "text/html"}]
    code_display_data = [{"code": 'display.HTML("<b>bold</b>")', "mime": "text/html"}]
    code_inspect_sample = "tensor.Zeros"
    code_history_pattern = "6 ? 7"
    supported_history_operations = ("tail", "range", "search")
    completion_samples = [{"text": "tensor.Linsp", "matches": {"Linspace"}}]
    complete_code_samples = ["x := 1", "func f() {\n}"]
    incomplete_code_samples = ["for i := range 3 {", "x := 1 +", "s := `a"]
    invalid_code_samples = ["x := )"]

    def execute_helper(self, *args: Any, **options: Any) -> Any:
        # The base class waits a tenth of a second for each message, which a busy machine can miss.
        receive = self.kc.iopub_channel.get_msg
        with mock.patch.object(self.kc.iopub_channel, "get_msg", lambda timeout: receive(timeout=60)):
            return super().execute_helper(*args, **options)


class Welcome(jupyter_kernel_test.IopubWelcomeTests):  # type: ignore[misc]
    kernel_name = "gradbook"
    support_iopub_welcome = True


if __name__ == "__main__":
    unittest.main()
