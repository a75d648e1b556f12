package data

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"io"
	"sync"

	"github.com/gradbook/gradbook/tensor"
)

//go:embed digits.csv.gz
var digitsFile []byte

const digitPixels = 64

// digitRows holds each digit as its pixels and then its label.
var digitRows = sync.OnceValue(func() (values []uint8) {
	z, err := gzip.NewReader(bytes.NewReader(digitsFile))
	if err != nil {
		panic(err)
	}
	text, err := io.ReadAll(z)
	if err != nil {
		panic(err)
	}
	var v uint8
	for _, c := range text {
		if c == ',' || c == '\n' {
			values, v = append(values, v), 0
		} else {
			v = 10*v + c - '0'
		}
	}
	return values
})

// Digits returns 1,797 handwritten digits, which are built in. Each row of x, Float32
// [1797 64], is an image of 8 by 8 pixels from 0 to 16, and y, Int64 [1797], is the digit.
//
// The data is by E. Alpaydin and C. Kaynak (1998), Optical Recognition of Handwritten
// Digits, UCI Machine Learning Repository, doi:10.24432/C50P49, under CC BY 4.0, in the
// form in which scikit-learn ships it.
func Digits() (x, y *tensor.Tensor) {
	rows := digitRows()
	n := len(rows) / (digitPixels + 1)
	pixels, labels := make([]float32, 0, n*digitPixels), make([]int64, 0, n)
	for i, v := range rows {
		if i%(digitPixels+1) == digitPixels {
			labels = append(labels, int64(v))
		} else {
			pixels = append(pixels, float32(v))
		}
	}
	return tensor.Scoped(func() *tensor.Tensor { return tensor.Of(pixels).Reshape(n, digitPixels) }), tensor.Of(labels)
}
