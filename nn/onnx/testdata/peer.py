"""The reference for the tests of package onnx.

`peer.py DIR MODEL...` runs model i in onnxruntime on DIR/i.in.npz, and saves its outputs in DIR/i.out.npz.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime


def main(folder: str, *models: str) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    for i, path in enumerate(models):
        if onnx.load(path, load_external_data=False).producer_name == "gradbook":
            onnx.checker.check_model(path, full_check=True)
        session = onnxruntime.InferenceSession(path, options)
        names = [output.name for output in session.get_outputs()]
        outputs = session.run(names, dict(np.load(Path(folder, f"{i}.in.npz"))))
        np.savez(Path(folder, f"{i}.out.npz"), **dict(zip(names, outputs, strict=True)))


if __name__ == "__main__":
    main(*sys.argv[1:])
