// Package torch compares every tensor operation, layer, loss and optimizer with real
// PyTorch: values, dtypes, gradients, gradients of gradients, and checkpoints in both
// directions. It has only tests, and is not public API.
//
// The tests need a Python with torch and safetensors: GRADBOOK_TEST_PYTHON, or else python3.
// They skip without one, and fail instead when CI is "true".
package torch
