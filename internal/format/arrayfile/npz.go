package arrayfile

import (
	"archive/zip"
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/gradbook/gradbook/internal/system/atomicfile"
)

// WriteNPZ writes a .npz file atomically, uncompressed as numpy.savez does.
func WriteNPZ(path string, entries []Entry) error {
	if err := checkNames(entries); err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		z := zip.NewWriter(w)
		for _, e := range entries {
			// A fixed date makes equal arrays give equal files.
			member, err := z.CreateHeader(&zip.FileHeader{Name: e.Name + ".npy", Modified: time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)})
			if err != nil {
				return err
			}
			if err := writeNPY(member, e); err != nil {
				return err
			}
		}
		return z.Close()
	})
}

// npzMembers lists the arrays of a zip archive.
func npzMembers(r io.ReaderAt, size int64) ([]*zip.File, error) {
	z, err := zip.NewReader(r, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // no name is used as a path
		return nil, fmt.Errorf("the archive is cut short or damaged: %w", err)
	}
	var members []*zip.File
	var packed uint64
	seen := map[string]bool{}
	for _, f := range z.File {
		if strings.HasSuffix(f.Name, ".pkl") {
			return nil, errPickle
		}
		if strings.HasSuffix(f.Name, "/") || strings.HasPrefix(f.Name, "__MACOSX/") {
			continue
		}
		name := strings.TrimSuffix(f.Name, ".npy")
		if seen[name] {
			return nil, fmt.Errorf("the name %q occurs twice", name)
		}
		// Members that overlap could claim far more than the file holds.
		if f.CompressedSize64 > uint64(size)-packed {
			return nil, fmt.Errorf("the archive is cut short or damaged: %q does not fit in it", name)
		}
		seen[name], packed = true, packed+f.CompressedSize64
		members = append(members, f)
	}
	return members, nil
}

func readNPZ(r io.ReaderAt, size, limit int64, wanted func(string) bool, visit func(string, Array) error) error {
	members, err := npzMembers(r, size)
	if err != nil {
		return err
	}
	for _, f := range members {
		name := strings.TrimSuffix(f.Name, ".npy")
		if !wanted(name) {
			continue
		}
		if err := readMember(f, limit, func(a Array) error { return visit(name, a) }); err != nil {
			return &MemberError{name, err}
		}
	}
	return nil
}

// A MemberError is about one array of a .npz file, whose others may be sound.
type MemberError struct {
	Name string
	Err  error
}

func (e *MemberError) Error() string { return fmt.Sprintf("%q: %v", e.Name, e.Err) }
func (e *MemberError) Unwrap() error { return e.Err }

func readMember(f *zip.File, limit int64, visit func(Array) error) error {
	r, err := f.Open()
	if err != nil {
		return err
	}
	defer r.Close()
	s := &source{r: bufio.NewReader(r), left: int64(f.CompressedSize64), exact: f.Method == zip.Store, limit: limit}
	if !s.exact {
		s.left = min(s.left*maxInflation, int64(min(f.UncompressedSize64, math.MaxInt64)))
	}
	return readNPY(s, visit)
}
