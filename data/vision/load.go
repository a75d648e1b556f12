package vision

import (
	"bufio"
	"errors"
	"fmt"
	"image"
	"image/draw"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"os"
	"reflect"
	"strings"

	"github.com/bep/imagemeta"
	"golang.org/x/image/webp"

	"github.com/gradbook/gradbook/internal/format/tensorfile"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/tensor"
)

// maxPixels is above what cameras take, and far below what a small file can claim.
const maxPixels = 150_000_000

type format struct {
	name   string
	config func(io.Reader) (image.Config, error)
	decode func(io.Reader) (image.Image, error)
	exif   imagemeta.ImageFormat
}

// formatOf tells the format by the first bytes of a file, whatever its name.
func formatOf(f *os.File) (format, error) {
	buffer := make([]byte, 12)
	n, err := f.ReadAt(buffer, 0)
	switch head := string(buffer[:n]); {
	case err != nil && !errors.Is(err, io.EOF):
		return format{}, errors.Unwrap(err)
	case strings.HasPrefix(head, "\xff\xd8\xff"):
		return format{"JPEG", jpeg.DecodeConfig, jpeg.Decode, imagemeta.JPEG}, nil
	case strings.HasPrefix(head, "\x89PNG"):
		return format{"PNG", png.DecodeConfig, png.Decode, imagemeta.PNG}, nil
	case strings.HasPrefix(head, "GIF8"):
		return format{"GIF", gif.DecodeConfig, gif.Decode, imagemeta.GIF}, nil
	case strings.HasPrefix(head, "RIFF") && strings.HasSuffix(head, "WEBP"):
		return format{"WebP", webp.DecodeConfig, webp.Decode, imagemeta.WebP}, nil
	default:
		return format{}, fmt.Errorf("it is not a PNG, JPEG, GIF or WebP image: it starts with %q", head)
	}
}

// Load reads a PNG, JPEG, GIF or WebP file, as [Of] converts it, and turns it as its EXIF
// data says. Of an animated GIF it reads the first frame. An image of more than 150 million
// pixels is refused before it is decoded.
func Load(path string) (*tensor.Tensor, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	kind, err := formatOf(f)
	var m image.Image
	if err == nil {
		m, err = kind.read(f)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return tensor.Scoped(func() *tensor.Tensor {
		levels, top := planes(m, kind.name == "WebP")
		return scale(orient(levels, kind.orientation(f)), top)
	}), nil
}

// polling lets an interrupt end the decoding of a large file.
type polling struct{ io.Reader }

func (p polling) Read(b []byte) (int, error) {
	task.Current().Poll()
	return p.Reader.Read(b)
}

func fromStart(f *os.File) *io.SectionReader { return io.NewSectionReader(f, 0, 1<<62) }

func (kind format) read(f *os.File) (image.Image, error) {
	config, err := kind.config(bufio.NewReader(fromStart(f)))
	// A pixel of the deepest kind takes 24 bytes of Go's heap on its way.
	if limit := min(maxPixels, tensorfile.HeapLimit()/12); err == nil && int64(config.Width)*int64(config.Height) > limit {
		return nil, fmt.Errorf("the image is too large: it has %d × %d pixels, and the limit is %d", config.Width, config.Height, limit)
	}
	var m image.Image
	if err == nil {
		m, err = kind.decode(bufio.NewReaderSize(polling{fromStart(f)}, 1<<16))
	}
	if err != nil {
		return nil, fmt.Errorf("the %s image is cut short, damaged or of a kind that is not read: %w", kind.name, err)
	}
	if whole := image.Rect(0, 0, config.Width, config.Height); m.Bounds() != whole { // a GIF's frame
		canvas := image.NewNRGBA(whole)
		draw.Draw(canvas, m.Bounds(), m, m.Bounds().Min, draw.Src)
		m = canvas
	}
	return m, nil
}

// orientation returns EXIF's number for how the image lies. Where the EXIF data is damaged,
// it is upright, as viewers show it.
func (kind format) orientation(f *os.File) (number uint64) {
	_, _ = imagemeta.Decode(imagemeta.Options{
		R: f, ImageFormat: kind.exif, Sources: imagemeta.EXIF,
		ShouldHandleTag: func(tag imagemeta.TagInfo) bool { return tag.Tag == "Orientation" && tag.Namespace == "IFD0" },
		HandleTag: func(tag imagemeta.TagInfo) error {
			if v := reflect.ValueOf(tag.Value); v.CanUint() {
				number = v.Uint()
			}
			return imagemeta.ErrStopWalking
		},
	})
	return number
}

func orient(t *tensor.Tensor, orientation uint64) *tensor.Tensor {
	if orientation < 2 || orientation > 8 {
		return t
	}
	if orientation >= 5 {
		t = t.Transpose(1, 2)
	}
	if axes := [...][]int{nil, {2}, {1, 2}, {1}}[(orientation-1)%4]; axes != nil {
		t = t.Flip(axes...)
	}
	return t.Copy()
}
