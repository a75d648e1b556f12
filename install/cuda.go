package install

import "context"

// cudaName is the kernelspec of a CUDA build, which starts only where there is a
// GPU and so must not replace the standard one.
const cudaName = "gradbook-cuda"

// addCUDA makes the build include the CUDA back end.
func (b *build) addCUDA(context.Context) error {
	b.tags = append(b.tags, "cuda")
	b.env = append(b.env, "CGO_ENABLED=1")
	return nil
}

// startCure says what to do about a kernel whose program fails to start.
func startCure(cuda bool, _ error) string {
	if cuda {
		return "a CUDA build starts only where the NVIDIA driver finds a GPU; check with nvidia-smi"
	}
	return "install the kernel again"
}
