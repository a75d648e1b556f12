package arrayfile

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
)

// ErrSingle and ErrNamed say that a file is sound, but needs the other function.
var (
	ErrSingle = errors.New("it holds one array with no name")
	ErrNamed  = errors.New("it holds named arrays")
)

// Read passes the array of a .npy or IDX file, gzipped or not, to visit. An array that
// has to be unpacked or converted on Go's heap may take at most limit bytes. Errors name
// the file, and may come after the visit.
func Read(path string, limit int64, visit func(Array) error) error {
	return open(path, func(r io.ReaderAt, size int64) error { return decodeOne(r, size, limit, visit) })
}

// ReadAll is Read for each array of a safetensors or .npz file. It returns the metadata
// of a safetensors file.
func ReadAll(path string, limit int64, visit func(name string, a Array) error) (metadata map[string]string, err error) {
	return ReadSome(path, limit, func(string) bool { return true }, visit)
}

// ReadSome is ReadAll for the arrays whose names are wanted. The others are not looked at,
// and may be of any type.
func ReadSome(path string, limit int64, wanted func(name string) bool, visit func(name string, a Array) error) (metadata map[string]string, err error) {
	err = open(path, func(r io.ReaderAt, size int64) error {
		metadata, err = decodeAll(r, size, limit, wanted, visit)
		return err
	})
	return metadata, err
}

func open(path string, decode func(io.ReaderAt, int64) error) error {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s: it is a folder, a pipe or a device, not a file", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	if info, err = f.Stat(); err != nil {
		return err
	}
	if err := decode(f, info.Size()); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func decodeOne(r io.ReaderAt, size, limit int64, visit func(Array) error) error {
	s, format, err := identify(r, size, limit)
	switch {
	case err != nil:
		return err
	case format == npyFormat:
		return readNPY(s, visit)
	case format == idxFormat:
		return readIDX(s, visit)
	case format == zipFormat && s.exact:
		// A PyTorch pickle is a zip archive too, and deserves its own message.
		if _, err := npzMembers(r, size); err != nil {
			return err
		}
	}
	return ErrNamed
}

func decodeAll(r io.ReaderAt, size, limit int64, wanted func(string) bool, visit func(string, Array) error) (map[string]string, error) {
	s, format, err := identify(r, size, limit)
	switch {
	case err != nil:
		return nil, err
	case format == safetensorsFormat:
		return readSafetensors(s, wanted, visit)
	case format == zipFormat && s.exact:
		return nil, readNPZ(r, size, limit, wanted, visit)
	case format == zipFormat:
		return nil, errors.New("it is a zip archive inside gzip; unpack the gzip first")
	}
	return nil, ErrSingle
}

type format int

const (
	npyFormat format = iota
	idxFormat
	zipFormat
	safetensorsFormat
)

// identify looks through gzip, and tells the format from the first bytes.
func identify(r io.ReaderAt, size, limit int64) (*source, format, error) {
	file := io.NewSectionReader(r, 0, size)
	s := &source{r: bufio.NewReader(file), file: file, left: size, exact: true, limit: limit}
	head, err := s.r.Peek(64)
	if bytes.HasPrefix(head, []byte("\x1f\x8b\x08")) && !isSafetensors(head) {
		z, zerr := gzip.NewReader(s.r)
		if zerr != nil {
			return nil, 0, fmt.Errorf("the gzip header is cut short or damaged: %w", zerr)
		}
		s = &source{r: bufio.NewReader(z), left: size * maxInflation, limit: limit}
		head, err = s.r.Peek(64)
	}
	switch {
	case bytes.HasPrefix(head, []byte(npyMagic)):
		return s, npyFormat, nil
	case isSafetensors(head):
		return s, safetensorsFormat, nil
	case bytes.HasPrefix(head, []byte("PK\x03\x04")), bytes.HasPrefix(head, []byte("PK\x05\x06")):
		return s, zipFormat, nil
	case len(head) >= 4 && head[0] == 0 && head[1] == 0 && idxTypes[head[2]] != "":
		return s, idxFormat, nil
	case len(head) > 9 && string(head[8:10]) == `{"` && bytes.ContainsFunc(head[:8], isBinary):
		return s, safetensorsFormat, nil // with an absurd header size, which its reader reports
	case err != nil && !errors.Is(err, io.EOF):
		return nil, 0, fmt.Errorf("the file is cut short or damaged: %w", err)
	}
	return nil, 0, stranger(head)
}

func isBinary(r rune) bool { return r < '\t' || r > '~' }

var errPickle = errors.New("it is a Python pickle, which could run code and is never read; " +
	"write it again with safetensors.torch.save_file or numpy.savez")

// stranger says what a file in none of the formats seems to be.
func stranger(head []byte) error {
	text := bytes.ToLower(bytes.TrimSpace(head))
	switch {
	case len(head) == 0:
		return errors.New("the file is empty")
	case len(head) > 1 && head[0] == 0x80 && head[1] >= 2 && head[1] <= 5 && !bytes.HasPrefix(head[2:], []byte{0, 0}):
		return errPickle
	case len(head) < 9 && bytes.ContainsFunc(head, isBinary):
		return fmt.Errorf("the file is cut short: it has only %d bytes", len(head))
	case bytes.HasPrefix(head, []byte("\x89HDF")):
		return errors.New("it is an HDF5 file; convert it to .npz or safetensors")
	case bytes.HasPrefix(text, []byte("version https://git-lfs")):
		return errors.New("it is a Git LFS pointer, not the data; run git lfs pull")
	case bytes.HasPrefix(text, []byte("<!doctype")), bytes.HasPrefix(text, []byte("<html")):
		return errors.New("it is a web page, not the data; its download probably failed")
	}
	return fmt.Errorf("it is not a .npy, .npz, safetensors or IDX file: it starts with %q", head[:min(len(head), 16)])
}
