package vision

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/gif"
	"image/jpeg"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/tensor"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, x *tensor.Tensor, want string) {
	t.Helper()
	if got := fmt.Sprintf("%v %.3g", x.Shape(), x.Float64s()); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func write(dir, name string, content []byte) string {
	path := filepath.Join(dir, name)
	must(0, os.MkdirAll(filepath.Dir(path), 0o700))
	must(0, os.WriteFile(path, content, 0o600))
	return path
}

func TestOfEachKindOfImage(t *testing.T) {
	r, corner := image.Rect(-1, -1, 3, 3), image.Rect(1, 1, 2, 2)
	gray, deep, clear := image.NewGray(r), image.NewGray16(r), image.NewRGBA(r)
	gray.SetGray(1, 1, color.Gray{51})
	deep.SetGray16(1, 1, color.Gray16{1})
	clear.SetRGBA(1, 1, color.RGBA{51, 0, 0, 102})
	check(t, Of(gray.SubImage(corner)), "[1 1 1] [0.2]")
	check(t, Of(deep.SubImage(corner)), "[1 1 1] [1.53e-05]")
	check(t, Of(clear.SubImage(corner)), "[4 1 1] [0.5 0 0 0.4]")
	check(t, RGB(Of(clear.SubImage(corner))), "[3 1 1] [0.8 0.6 0.6]")
	check(t, Gray(RGB(Of(gray.SubImage(corner)))), "[1 1 1] [0.2]")
	check(t, Of(image.NewPaletted(corner, color.Palette{color.White})), "[3 1 1] [1 1 1]")
	for ratio := range image.YCbCrSubsampleRatio410 + 1 {
		m := image.NewYCbCr(image.Rect(0, 0, 7, 5), ratio)
		for i := range m.Cb {
			m.Cb[i], m.Cr[i] = 128, 128
		}
		for _, r := range []image.Rectangle{m.Rect, image.Rect(1, 1, 6, 4), image.Rect(2, 1, 7, 5)} {
			check(t, Of(m.SubImage(r)).Max(), "[] [0]")
		}
	}
}

func TestLoadNamesWhatIsWrong(t *testing.T) {
	var photo, drawing bytes.Buffer
	must(0, jpeg.Encode(&photo, image.NewGray(image.Rect(0, 0, 64, 64)), nil))
	must(0, gif.Encode(&drawing, image.NewGray(image.Rect(0, 0, 1, 1)), nil))
	copy(drawing.Bytes()[6:], "\xff\xff\xff\xff")
	for want, content := range map[string][]byte{
		"is not a PNG":                 []byte("<html>"),
		`starts with ""`:               nil,
		"JPEG image is cut short":      photo.Bytes()[:photo.Len()-20],
		"65535 × 65535 pixels, and th": drawing.Bytes(),
	} {
		if _, err := Load(write(t.TempDir(), "a.png", content)); !strings.Contains(fmt.Sprint(err), want) || !strings.Contains(fmt.Sprint(err), "a.png: ") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTransforms(t *testing.T) {
	x := tensor.Arange(12).As(tensor.Float32).Reshape(1, 3, 4)
	check(t, Crop(x, 1, 2, 2, 1), "[1 2 1] [6 10]")
	check(t, CenterCrop(x, 2, 1), "[1 2 1] [2 6]")
	check(t, FlipVertical(FlipHorizontal(x)).Slice(1, 0, 1), "[1 1 4] [11 10 9 8]")
	check(t, Normalize(tensor.Ones(2, 1, 1), []float64{0, 0.5}, []float64{0.25}), "[2 1 1] [4 2]")
	check(t, ResizeShorter(x, 2, Nearest()), "[1 2 2] [0 2 4 6]")
	check(t, Resize(tensor.Of([][]uint8{{0, 255}}), 1, 4), "[1 4] [0 64 191 255]")
	// A missing value spoils only the pixels that it is a part of.
	holed := tensor.Ones(64, 1)
	holed.Set(math.NaN(), 0, 0)
	check(t, Resize(holed, 4, 1), "[4 1] [NaN 1 1 1]")
}

func TestRandomFormsChooseForEachImageAndRepeat(t *testing.T) {
	batch := tensor.Arange(9).As(tensor.Float32).Reshape(1, 1, 3, 3).Add(1).BroadcastTo(300, 2, 3, 3)
	for name, c := range map[string]struct {
		change   func() *tensor.Tensor
		outcomes int
	}{
		"flip":         {func() *tensor.Tensor { return RandomFlip(batch, Vertical()) }, 2},
		"crop":         {func() *tensor.Tensor { return RandomCrop(batch, 2, 1) }, 6},
		"padded crop":  {func() *tensor.Tensor { return RandomCrop(batch, 3, 3, Padding(1)) }, 9},
		"resized crop": {func() *tensor.Tensor { return RandomResizedCrop(batch, 1, 1, Area(0.1, 0.12)) }, 9},
	} {
		tensor.Seed(1)
		got := c.change()
		tensor.Seed(1)
		seen := map[string]bool{}
		for _, m := range got.Unstack(0) {
			seen[fmt.Sprint(m.Float32s())] = true
		}
		if len(seen) != c.outcomes || !got.Equal(c.change()) || !got.Select(1, 0).Equal(got.Select(1, 1)) {
			t.Errorf("%s: %d outcomes, or they do not repeat, or the channels differ", name, len(seen))
		}
	}
}

type warnings struct {
	output.Sink
	text string
}

func (w *warnings) Stream(_, text string) { w.text += text }

func TestFolder(t *testing.T) {
	var picture bytes.Buffer
	must(0, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 1, 1))))
	dir := t.TempDir()
	for _, name := range []string{"dog/b.JPG", "dog/more/a", "ant/a.png", ".ipynb_checkpoints/a.png", "ant/.ipynb_checkpoints/a.png", "loose.png"} {
		write(dir, name, picture.Bytes())
	}
	write(dir, "cat/failed.png", []byte("<html>"))
	_ = os.Symlink(filepath.Join(dir, "dog"), filepath.Join(dir, "dog", "loop")) // where there are links
	var said warnings
	defer task.Enter(task.NewJob(1, &said)).Leave()
	paths, labels, classes, err := Folder(dir)
	got := filepath.ToSlash(strings.ReplaceAll(fmt.Sprint(paths, labels, classes, err), dir, ""))
	if want := "[/ant/a.png /dog/b.JPG /dog/more/a] [0 2 2] [ant cat dog] <nil>"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for _, want := range []string{"warning: Folder skipped 2 files", "failed.png", `no image in the classes ["cat"]`} {
		if !strings.Contains(said.text, want) {
			t.Errorf("%q is not in %q", want, said.text)
		}
	}
	if _, _, _, err := Folder(filepath.Join(dir, "ant")); !strings.Contains(fmt.Sprint(err), "one for each class") {
		t.Errorf("got %v", err)
	}
}
