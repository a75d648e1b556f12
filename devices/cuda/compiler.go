//go:build cuda

package cuda

/*
#cgo LDFLAGS: -lnvrtc
#include <nvrtc.h>
#include <stdint.h>

static nvrtcResult cubinSize(uintptr_t program, size_t *size) { return nvrtcGetCUBINSize((nvrtcProgram)program, size); }
static nvrtcResult cubin(uintptr_t program, char *image) { return nvrtcGetCUBIN((nvrtcProgram)program, image); }
*/
import "C"

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	"gorgonia.org/cu/nvrtc"
)

// A compiler turns source into images for one kind of GPU, and keeps them on disk.
// Any goroutine may use it.
type compiler struct {
	version string
	target  string // such as sm_90, or compute_90 for PTX
	cache   string // a folder, or empty
}

// newCompiler takes a compute capability as in sm_90, and the version of CUDA that
// the driver supports as in 12060.
func newCompiler(capability, driverVersion int) (*compiler, error) {
	major, minor, err := nvrtc.Version()
	if err != nil {
		return nil, fmt.Errorf("starting NVRTC: %w", err)
	}
	c := &compiler{version: fmt.Sprintf("%d.%d", major, minor)}
	if driverVersion/1000 < major {
		return nil, fmt.Errorf("this binary was built with CUDA %s, but the NVIDIA driver supports only CUDA %d.%d: update the driver, or run `gradbook install --cuda` with CUDA_PATH set to an older toolkit",
			c.version, driverVersion/1000, driverVersion%1000/10)
	}

	var count C.int
	if C.nvrtcGetNumSupportedArchs(&count) != C.NVRTC_SUCCESS || count <= 0 {
		return nil, errors.New("NVRTC does not say which GPUs it supports")
	}
	known := make([]C.int, count) // in ascending order
	if C.nvrtcGetSupportedArchs(&known[0]) != C.NVRTC_SUCCESS {
		return nil, errors.New("NVRTC does not say which GPUs it supports")
	}
	// Machine code loads on every driver of its major version, which PTX does not. PTX
	// serves a GPU that is newer than the toolkit.
	switch i, found := slices.BinarySearch(known, C.int(capability)); {
	case found:
		c.target = fmt.Sprint("sm_", capability)
	case i > 0:
		c.target = fmt.Sprint("compute_", known[i-1])
	default:
		return nil, fmt.Errorf("CUDA %s does not support compute capability %d.%d: run `gradbook install --cuda` with CUDA_PATH set to an older toolkit",
			c.version, capability/10, capability%10)
	}

	if dir, err := os.UserCacheDir(); err == nil {
		c.cache = filepath.Join(dir, "gradbook", "kernels")
	}
	return c, nil
}

// image returns the compiled source. The cache only saves time: a file that cannot be
// written is no error, and one that fails its checksum is made again, since the driver
// would read past the end of a short image.
func (c *compiler) image(name, source string) (string, error) {
	options := []string{"--gpu-architecture=" + c.target, "--std=c++17", "--disable-warnings"}
	if c.cache == "" {
		image, err := c.compile(name, source, options)
		return string(image), err
	}

	key := sha256.Sum256(fmt.Append(nil, c.version, options, source))
	path := filepath.Join(c.cache, fmt.Sprintf("%s-%x", name, key[:12]))
	if saved, err := os.ReadFile(path); err == nil && len(saved) > sha256.Size {
		if sum := sha256.Sum256(saved[sha256.Size:]); bytes.HasPrefix(saved, sum[:]) {
			return string(saved[sha256.Size:]), nil
		}
	}
	image, err := c.compile(name, source, options)
	if err == nil && os.MkdirAll(c.cache, 0o700) == nil {
		sum := sha256.Sum256(image)
		_ = os.WriteFile(path, append(sum[:], image...), 0o600)
	}
	return string(image), err
}

func (c *compiler) compile(name, source string, options []string) ([]byte, error) {
	program, err := nvrtc.CreateProgram(source, name+".cu")
	if err != nil {
		return nil, fmt.Errorf("compiling kernel %s: %w", name, err)
	}
	defer func() { _ = program.Destroy() }()
	if err := program.Compile(options...); err != nil {
		log, _ := program.GetLog()
		return nil, fmt.Errorf("NVRTC %s could not compile kernel %s (%w):\n%s", c.version, name, err, strings.TrimRight(log, "\x00\n"))
	}
	if strings.HasPrefix(c.target, "compute_") {
		ptx, err := program.GetPTX()
		return []byte(ptx), err
	}
	var size C.size_t
	if C.cubinSize(handle(&program), &size) == C.NVRTC_SUCCESS && size > 0 {
		image := make([]byte, size)
		if C.cubin(handle(&program), (*C.char)(unsafe.Pointer(&image[0]))) == C.NVRTC_SUCCESS {
			return image, nil
		}
	}
	return nil, fmt.Errorf("NVRTC %s gave no machine code for kernel %s", c.version, name)
}
