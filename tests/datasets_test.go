package tests

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
)

// dataSets returns the folder that {{data}} stands for in scenarios. That is
// GRADBOOK_TEST_DATA, which holds mnist/ and NumPy's format test files in numpy/,
// or else stand-ins that have the same names, formats and checked properties.
var dataSets = sync.OnceValue(func() string {
	if dir := os.Getenv("GRADBOOK_TEST_DATA"); dir != "" {
		return must(filepath.Abs(dir))
	}
	random := rand.New(rand.NewPCG(1, 1))
	train := make([]byte, 100*128)
	for i := range train {
		train[i] = byte(random.IntN(10))
	}
	test := testLabels()
	dir := filepath.Join(scratch, "data")
	for name, content := range map[string][]byte{
		"mnist/train-labels-idx1-ubyte.gz": idx(train, len(train)),
		"mnist/train-images-idx3-ubyte.gz": idx(drawDigits(train, random), len(train), side, side),
		"mnist/t10k-labels-idx1-ubyte.gz":  idx(test, len(test)),
		"mnist/t10k-images-idx3-ubyte.gz":  idx(drawDigits(test, random), len(test), side, side),
		// Python 2 wrote a long integer with an L.
		"numpy/win64python2.npy": npy("{'descr': '<f8', 'fortran_order': False, 'shape': (2L,), }", []float64{1, 1}),
		"numpy/py3-objarr.npy":   npy("{'descr': '|O', 'fortran_order': False, 'shape': (1,), }", []byte("\x80\x03].")),
	} {
		must(0, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(0, os.WriteFile(filepath.Join(dir, name), content, 0o644))
	}
	return dir
})

// testLabels has the length, the first five values and the sum of MNIST's.
func testLabels() []byte {
	labels := make([]byte, 10_000)
	for i := range labels {
		labels[i] = byte(i % 10)
	}
	copy(labels, []byte{7, 2, 1, 0, 4})
	excess := -44434
	for _, label := range labels {
		excess += int(label)
	}
	for i := 9; excess > 0; i, excess = i+10, excess-1 {
		labels[i]--
	}
	return labels
}

const side = 28

// drawDigits returns noisy seven-segment digits, each in a slightly different place.
func drawDigits(labels []byte, random *rand.Rand) []byte {
	segments := [7][4]int{{8, 4, 12, 3}, {17, 4, 3, 11}, {17, 12, 3, 11}, {8, 20, 12, 3}, {8, 12, 3, 11}, {8, 4, 3, 11}, {8, 12, 12, 3}} // x, y, width, height
	lit := [10]byte{0x3f, 0x06, 0x5b, 0x4f, 0x66, 0x6d, 0x7d, 0x07, 0x7f, 0x6f}
	pixels := make([]byte, len(labels)*side*side)
	for n, label := range labels {
		dx, dy := random.IntN(3)-1, random.IntN(3)-1
		for i, s := range segments {
			for p := 0; lit[label]>>i&1 == 1 && p < s[2]*s[3]; p++ {
				pixels[(n*side+s[1]+dy+p/s[2])*side+s[0]+dx+p%s[2]] = byte(160 + random.IntN(96))
			}
		}
	}
	return pixels
}

// idx returns a gzipped IDX file of bytes.
func idx(values []byte, shape ...int) []byte {
	header := []byte{0, 0, 8, byte(len(shape))}
	for _, n := range shape {
		header = binary.BigEndian.AppendUint32(header, uint32(n))
	}
	var file bytes.Buffer
	w := must(gzip.NewWriterLevel(&file, gzip.BestSpeed))
	must(w.Write(append(header, values...)))
	must(0, w.Close())
	return file.Bytes()
}

func npy(header string, values any) []byte {
	file := binary.LittleEndian.AppendUint16([]byte("\x93NUMPY\x01\x00"), uint16(len(header)+1))
	return must(binary.Append(append(file, header+"\n"...), binary.LittleEndian, values))
}
