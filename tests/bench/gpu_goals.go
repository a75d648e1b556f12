package main

// gpuGoals are for PyTorch eager's time over ours, on one GPU.
var gpuGoals = map[string]float64{
	"tiny": 2, "mlp": 2, "lenet": 2, "gpt-small": 2, "formula": 2,
	"matmul4096": 0.97, "gpt": 1, "gpt-bf16": 1, "resnet": 1,
}

// on returns w with its goal for a device.
func (w workload) on(device string) workload {
	if device != "cpu" {
		w.goal = gpuGoals[w.name]
	}
	return w
}
