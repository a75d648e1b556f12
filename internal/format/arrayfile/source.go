package arrayfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/gradbook/gradbook/internal/task"
)

const (
	// chunk is how much is read between looks for an interrupt.
	chunk = 8 << 20
	// maxInflation is the most that DEFLATE can expand its input.
	maxInflation = 1032
)

// A source is a stream with a bound on what is left in it.
type source struct {
	r     *bufio.Reader
	file  *io.SectionReader // what r reads, if that is a whole plain file
	left  int64             // no more than this is left
	exact bool              // exactly that much is left: the stream is not compressed
	limit int64             // the most bytes of an array that is not streamed
}

// holds reports an error unless n more bytes can follow.
func (s *source) holds(n int64, what string) error {
	switch {
	case n <= s.left:
		return nil
	case s.exact:
		return fmt.Errorf("the file is cut short: %s needs %d bytes, and only %d follow", what, n, s.left)
	}
	return fmt.Errorf("the file is cut short: %s needs %d bytes, more than its compressed data can hold", what, n)
}

// take reads n bytes. From a compressed stream, its buffer grows only as data arrives.
func (s *source) take(n int64, what string) ([]byte, error) {
	if err := s.holds(n, what); err != nil {
		return nil, err
	}
	s.left -= n
	var data []byte
	if s.exact {
		data = make([]byte, 0, n)
	}
	for have := int64(0); have < n; have = int64(len(data)) {
		task.Current().Poll()
		if len(data) == cap(data) {
			data = slices.Grow(data, int(min(n-have, max(3*have, 1<<16))))
		}
		got, err := io.ReadFull(s.r, data[have:min(n, int64(cap(data)), have+chunk)])
		data = data[:len(data)+got]
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, fmt.Errorf("the file is cut short: %s needs %d bytes, and only %d follow", what, n, len(data))
		}
		if err != nil {
			return nil, err
		}
	}
	return data, nil
}

// skip passes over n bytes that the source holds.
func (s *source) skip(n int64) (err error) {
	if s.left -= n; s.file != nil {
		_, err = s.file.Seek(-s.left, io.SeekEnd)
		s.r.Reset(s.file)
	}
	for ; s.file == nil && n > 0 && err == nil; n -= chunk {
		task.Current().Poll()
		_, err = s.r.Discard(int(min(n, chunk)))
	}
	return err
}

// array passes an array to visit. It is streamed if the file is known to hold all of it
// in the right form, and is otherwise read whole first.
func (s *source) array(e encoding, shape []int, columnMajor bool, visit func(Array) error) error {
	n, err := byteCount(shape, e.size)
	if err != nil {
		return err
	}
	what := fmt.Sprintf("an array of shape %v", shape)
	if err := s.holds(n, what); err != nil {
		return err
	}
	if columnMajor = columnMajor && len(shape) > 1; s.exact && e.plain() && !columnMajor {
		s.left -= n
		data := io.LimitReader(s.r, n)
		if err := visit(Array{e.dtype, shape, data}); err != nil {
			return err
		}
		_, err = io.Copy(io.Discard, data)
		return err
	}
	if need := n / int64(e.size) * int64(e.dtype.Size()); need > s.limit {
		return fmt.Errorf("%s is too large: it needs %d bytes, and there is memory to unpack %d", what, need, s.limit)
	}
	data, err := s.take(n, what)
	if err != nil {
		return err
	}
	if data, err = e.decode(data); err != nil {
		return err
	}
	if columnMajor {
		data = rowMajor(data, shape, e.dtype.Size())
	}
	return visit(Array{e.dtype, shape, bytes.NewReader(data)})
}

// end checks that nothing follows, which also makes a decompressor verify its checksum.
func (s *source) end() error {
	_, err := s.r.ReadByte()
	switch {
	case err == nil:
		return errors.New("the file is longer than its header says: it is damaged, or holds several files end to end")
	case errors.Is(err, io.EOF):
		return nil
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the file is cut short: its checksum is missing")
	}
	return err
}
