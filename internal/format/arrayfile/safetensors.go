package arrayfile

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/gradbook/gradbook/internal/system/atomicfile"
)

const (
	metadataKey          = "__metadata__"
	maxSafetensorsHeader = 100_000_000 // the format's own limit
)

// A record describes one tensor in the JSON header of a safetensors file.
type record struct {
	name    string
	skipped bool
	DType   string  `json:"dtype"`
	Shape   []int   `json:"shape"`
	Offsets []int64 `json:"data_offsets"`
}

// WriteSafetensors writes a safetensors file atomically. The metadata may be nil.
func WriteSafetensors(path string, entries []Entry, metadata map[string]string) error {
	if err := checkNames(entries); err != nil {
		return err
	}
	// With the widest elements first, every tensor is aligned and there is no padding.
	entries = slices.SortedFunc(slices.Values(entries), func(a, b Entry) int {
		return cmp.Or(b.DType.Size()-a.DType.Size(), cmp.Compare(a.Name, b.Name))
	})
	fields := map[string]any{}
	if len(metadata) > 0 {
		fields[metadataKey] = metadata
	}
	var offset int64
	for _, e := range entries {
		if e.Name == metadataKey {
			return fmt.Errorf("safetensors reserves the name %q", e.Name)
		}
		n, err := byteCount(e.Shape, e.DType.Size())
		if err != nil {
			return fmt.Errorf("%q: %w", e.Name, err)
		}
		dtype := [...]string{"BOOL", "U8", "I32", "I64", "F16", "BF16", "F32", "F64"}[e.DType]
		fields[e.Name] = record{DType: dtype, Shape: append([]int{}, e.Shape...), Offsets: []int64{offset, offset + n}}
		offset += n
	}
	header, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	header = append(header, "       "[:-len(header)&7]...)
	if len(header) > maxSafetensorsHeader {
		return fmt.Errorf("the names and metadata take %d bytes, and safetensors allows %d", len(header), maxSafetensorsHeader)
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		if _, err := w.Write(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...)); err != nil {
			return err
		}
		for _, e := range entries {
			if err := e.write(w); err != nil {
				return err
			}
		}
		return nil
	})
}

// checkNames refuses names that would not come back as they were written.
func checkNames(entries []Entry) error {
	seen := make(map[string]bool, len(entries))
	for _, e := range entries {
		if !utf8.ValidString(e.Name) {
			return fmt.Errorf("the name %q is not valid UTF-8", e.Name)
		}
		if seen[e.Name] {
			return fmt.Errorf("the name %q occurs twice", e.Name)
		}
		seen[e.Name] = true
	}
	return nil
}

// isSafetensors looks for a small 64-bit size and the start of a JSON object, since
// the format has no magic number.
func isSafetensors(head []byte) bool {
	return len(head) > 8 && head[8] == '{' && binary.LittleEndian.Uint64(head) <= maxSafetensorsHeader
}

func readSafetensors(s *source, wanted func(string) bool, visit func(string, Array) error) (map[string]string, error) {
	length, err := s.take(8, "the header")
	if err != nil {
		return nil, err
	}
	n := binary.LittleEndian.Uint64(length)
	if n > maxSafetensorsHeader {
		return nil, fmt.Errorf("the header is too large: it claims %d bytes, and the limit is %d", n, maxSafetensorsHeader)
	}
	header, err := s.take(int64(n), "the header")
	if err != nil {
		return nil, err
	}
	records, metadata, err := parseRecords(header)
	if err != nil {
		return nil, fmt.Errorf("the safetensors header is damaged: %w", err)
	}
	for i, r := range records {
		if records[i].skipped = !wanted(r.name); records[i].skipped { // of whatever type, it is so many bytes
			records[i].DType, records[i].Shape = "U8", []int{int(r.Offsets[1] - r.Offsets[0])}
		}
	}
	if err := checkLayout(s, records); err != nil {
		return nil, err
	}
	for _, r := range records {
		if r.skipped {
			err = s.skip(int64(r.Shape[0]))
		} else {
			err = s.array(encodings[r.DType], r.Shape, false, func(a Array) error { return visit(r.name, a) })
		}
		if err != nil {
			return nil, fmt.Errorf("%q: %w", r.name, err)
		}
	}
	return metadata, s.end()
}

// parseRecords returns the tensors in the order of their data. It reads key by key,
// because json.Unmarshal would let a repeated name hide a tensor.
func parseRecords(header []byte) (records []record, metadata map[string]string, err error) {
	if !utf8.Valid(header) || !json.Valid(header) || header[0] != '{' {
		return nil, nil, errors.New("it is not a JSON object")
	}
	d := json.NewDecoder(bytes.NewReader(header))
	if _, err := d.Token(); err != nil {
		return nil, nil, err
	}
	seen := map[string]bool{}
	for d.More() {
		key, err := d.Token()
		if err != nil {
			return nil, nil, err
		}
		r := record{name: key.(string)}
		if seen[r.name] {
			return nil, nil, fmt.Errorf("the name %q occurs twice", r.name)
		}
		seen[r.name] = true
		if r.name == metadataKey {
			err = d.Decode(&metadata)
		} else if err = d.Decode(&r); err == nil && (r.Shape == nil || len(r.Offsets) != 2) {
			err = errors.New("its shape or its offsets are missing")
		}
		if err != nil {
			return nil, nil, fmt.Errorf("%q: %w", r.name, err)
		}
		if r.name != metadataKey {
			records = append(records, r)
		}
	}
	slices.SortStableFunc(records, func(a, b record) int { return slices.Compare(a.Offsets, b.Offsets) })
	return records, metadata, nil
}

// checkLayout verifies, before any data is read, that the tensors tile the file.
func checkLayout(s *source, records []record) error {
	var end int64
	for _, r := range records {
		e, ok := encodings[r.DType]
		if !ok {
			return fmt.Errorf("%q has the dtype %.20q, which a tensor cannot hold", r.name, r.DType)
		}
		n, err := byteCount(r.Shape, e.size)
		if err != nil {
			return fmt.Errorf("%q: %w", r.name, err)
		}
		if r.Offsets[0] != end {
			return fmt.Errorf("the file is damaged: %q starts at byte %d, but the data before it ends at %d", r.name, r.Offsets[0], end)
		}
		if end += n; r.Offsets[1] != end {
			return fmt.Errorf("the file is damaged: %q, %s of shape %v, needs %d bytes but has the range %v", r.name, r.DType, r.Shape, n, r.Offsets)
		}
		if err := s.holds(end, fmt.Sprintf("the data up to %q", r.name)); err != nil {
			return err
		}
	}
	return nil
}
