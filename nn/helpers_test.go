package nn

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/tensor"
)

type ten = *tensor.Tensor

func near(t *testing.T, what string, got, want ten, tolerance float64) {
	t.Helper()
	if got.DType() != want.DType() || !slices.Equal(got.Shape(), want.Shape()) || !got.AllClose(want, tolerance, tolerance) {
		t.Errorf("%s is\n%v\nwant\n%v", what, got, want)
	}
}

func mentions(t *testing.T, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Errorf("got no error, want one that mentions %q", words)
		return
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("the error does not mention %q: %v", word, err)
		}
	}
}

func panics(t *testing.T, kind error, f func(), words ...string) {
	t.Helper()
	err := attempt(f)
	if mentions(t, err, words...); err != nil && !errors.Is(err, kind) {
		t.Errorf("%v is not of the kind %q", err, kind)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func names(model any) (all []string) {
	for name := range NamedParams(model) {
		all = append(all, name)
	}
	return all
}
