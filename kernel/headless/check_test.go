package headless

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"image"
	"image/png"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/internal/show/output"
)

func TestSameLine(t *testing.T) {
	for _, test := range []struct {
		a, b string
		same bool
	}{
		{"loss 0.123456", "loss 0.123461", true},
		{"[ 1.0000 -2e-09]", "[0.99999  3e-09]", true},
		{"1 -0", "0.99999 0", true},
		{"accuracy 0.91", "accuracy 0.92", false},
		{"100000 rows", "100001 rows", false},
		{"0.5", "-0.5", false},
		{"1e-4", "2e-4", false},
		{"0.5", "NaN", false},
		{"1e999", "2e999", false},
		{"1 2", "12", false},
		{"loss 1.0", "gain 1.0", false},
		{"a b", "ab", false},
		{"1.0", "1.0 1.0", false},
	} {
		if got := sameLine(test.a, test.b, DefaultTolerance); got != test.same {
			t.Errorf("sameLine(%q, %q) = %v", test.a, test.b, got)
		}
	}
}

func TestDiffIsEmptyOnlyForEqualTexts(t *testing.T) {
	same := func(a, b string) bool { return a == b }
	equal(t, "diff", diff([]string{"a", "b", "c", "d"}, []string{"a", "x", "c", "d", "e"}, same), "@@ line 2\n- b\n+ x\n@@ line 5\n+ e")
	random := rand.New(rand.NewPCG(3, 4))
	text := func() (lines []string) {
		for range random.IntN(4) * random.IntN(40) {
			lines = append(lines, fmt.Sprint(random.IntN(40)/39))
		}
		return lines
	}
	for range 500 {
		if a, b := text(), text(); (diff(a, b, same) == "") != slices.Equal(a, b) {
			t.Fatalf("diff(%q, %q) = %q", a, b, diff(a, b, same))
		}
	}
}

func TestCheck(t *testing.T) {
	loss, shade, ticks := "0.123456", uint8(100), 0
	fs := funcs{"train": func(_ context.Context, out output.Sink) {
		ticks++
		out.Display("bar", bar(fmt.Sprint(ticks, " it/s"), true))
		out.Stream(output.Stdout, fmt.Sprint(ticks, "\rloss ", loss, "\n"))
		picture := image.NewGray(image.Rect(0, 0, 4, 4))
		picture.Pix[5] = shade
		var file bytes.Buffer
		must(0, png.Encode(&file, picture))
		out.Display("", output.Bundle{Data: map[string]string{"text/plain": "image", "image/png": base64.StdEncoding.EncodeToString(file.Bytes())}})
	}, "clock": func(_ context.Context, out output.Sink) { out.Stream(output.Stdout, fmt.Sprint(ticks)) }}
	stored := run(t.Context(), t, notebook("train", "[skip-check]clock", "[raises-exception]fail in cell 3"), Options{}, fs).saved
	stored = strings.ReplaceAll(stored, `"evalue": "in cell 3"`, `"evalue": "in cell 17"`)
	check := func() result {
		return run(t.Context(), t, stored, Options{Check: true, Tolerance: DefaultTolerance}, fs)
	}

	loss, shade = "0.123457", 101
	r := check()
	equal(t, "error", r.err, nil)
	contains(t, r.stderr, "the outputs match")

	shade = 200
	contains(t, check().stderr, "picture 1 has changed")

	loss = "0.2"
	if r = check(); !errors.Is(r.err, ErrFailed) {
		t.Errorf("Run returned %v", r.err)
	}
	contains(t, r.stderr, "cell 1 (train) differs", "- loss 0.123456\n+ loss 0.2\n", "1 differed")
}

func TestCheckIgnoresWarningsButNotTheRestOfStandardError(t *testing.T) {
	stored := run(t.Context(), t, notebook("warn warning: old\nwarn a"), Options{}, nil).saved
	for code, want := range map[string]error{"warn warning: new": nil, "// none": nil, "warn no warning: b": ErrFailed} {
		r := run(t.Context(), t, strings.Replace(stored, "warn warning: old", code, 1), Options{Check: true}, nil)
		if !errors.Is(r.err, want) {
			t.Errorf("%s: got %v\n%s", code, r.err, r.stderr)
		}
	}
}
