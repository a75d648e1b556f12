package arrayfile

import (
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/gradbook/gradbook/internal/system/atomicfile"
)

const (
	npyMagic     = "\x93NUMPY"
	maxNPYHeader = 1 << 20
)

// WriteNPY writes a .npy file atomically, and gzips it if path ends in .gz.
func WriteNPY(path string, e Entry) error {
	return atomicfile.Write(path, func(w io.Writer) error {
		if !strings.HasSuffix(strings.ToLower(path), ".gz") {
			return writeNPY(w, e)
		}
		z := gzip.NewWriter(w)
		if err := writeNPY(z, e); err != nil {
			return err
		}
		return z.Close()
	})
}

func writeNPY(w io.Writer, e Entry) error {
	if e.DType == BFloat16 {
		return fmt.Errorf("%q: NumPy has no bfloat16; save it as safetensors, or convert it with As(tensor.Float32)", e.Name)
	}
	descr := [...]string{Bool: "|b1", Uint8: "|u1", Int32: "<i4", Int64: "<i8", Float16: "<f2", Float32: "<f4", Float64: "<f8"}[e.DType]
	var shape strings.Builder
	for _, d := range e.Shape {
		fmt.Fprintf(&shape, "%d, ", d)
	}
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s), }", descr, strings.TrimSpace(shape.String()))
	header += strings.Repeat(" ", 63-(10+len(header))%64) + "\n" // the data is aligned to 64 bytes
	start := binary.LittleEndian.AppendUint16([]byte(npyMagic+"\x01\x00"), uint16(len(header)))
	if _, err := w.Write(append(start, header...)); err != nil {
		return err
	}
	return e.write(w)
}

func readNPY(s *source, visit func(Array) error) error {
	start, err := s.take(8, "the header")
	if err != nil {
		return err
	}
	if string(start[:6]) != npyMagic {
		return errors.New("it is not in the .npy format")
	}
	width := int64(4)
	if version := start[6]; version == 1 {
		width = 2
	} else if version != 2 && version != 3 {
		return fmt.Errorf("it is in version %d of the .npy format, and only versions 1 to 3 are known", version)
	}
	length, err := s.take(width, "the header")
	if err != nil {
		return err
	}
	n := binary.LittleEndian.Uint32(append(length, 0, 0))
	if n > maxNPYHeader {
		return fmt.Errorf("the header is too large: it claims %d bytes, and the limit is %d", n, maxNPYHeader)
	}
	header, err := s.take(int64(n), "the header")
	if err != nil {
		return err
	}
	e, shape, fortran, err := parseNPYHeader(string(header))
	if err != nil {
		return err
	}
	if err := s.array(e, shape, fortran, visit); err != nil {
		return err
	}
	return s.end()
}

// npyField matches one item of the header, a Python dict literal. A list, which only
// a structured type has, is matched by its first bracket.
var npyField = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\s*['"](\w+)['"]\s*:\s*('[^']*'|"[^"]*"|True|False|\([^()]*\)|\[)\s*,?`)
})

func parseNPYHeader(header string) (e encoding, shape []int, fortran bool, err error) {
	damaged := fmt.Errorf("the .npy header is damaged: %.100q", strings.TrimSpace(header))
	fields := map[string]string{}
	rest, opened := strings.CutPrefix(strings.TrimSpace(header), "{")
	for m := npyField().FindStringSubmatch(rest); m != nil; m = npyField().FindStringSubmatch(rest) {
		if m[2] == "[" {
			return e, nil, false, errors.New("it holds a structured array; save each field as an array of its own")
		}
		fields[m[1]], rest = m[2], rest[len(m[0]):]
	}
	order := fields["fortran_order"]
	sizes, isTuple := strings.CutPrefix(fields["shape"], "(")
	if !opened || strings.TrimSpace(rest) != "}" || len(fields) != 3 || !isTuple || order != "True" && order != "False" {
		return e, nil, false, damaged
	}
	shape = []int{}
	for _, size := range strings.FieldsFunc(sizes, func(r rune) bool { return strings.ContainsRune(", \t\n)", r) }) {
		d, err := strconv.Atoi(strings.TrimSuffix(size, "L")) // Python 2 marks long integers
		if errors.Is(err, strconv.ErrRange) {
			return e, nil, false, fmt.Errorf("the shape %.100s is too large for any machine", fields["shape"])
		}
		if err != nil {
			return e, nil, false, damaged
		}
		shape = append(shape, d)
	}
	e, err = npyEncoding(strings.Trim(fields["descr"], `'"`))
	return e, shape, order == "True", err
}

// npyEncoding reads a type such as "<f4": byte order, kind and size.
func npyEncoding(descr string) (encoding, error) {
	code := strings.TrimLeft(descr, "<>|=")
	if code == "b1" || code == "?" {
		return encodings["BOOL"], nil
	}
	kind := code[:min(len(code), 1)]
	if size, err := strconv.ParseUint(code[len(kind):], 10, 8); err == nil && strings.Contains("iuf", kind) {
		if e, ok := encodings[fmt.Sprint(strings.ToUpper(kind), 8*size)]; ok {
			e.bigEndian = descr[0] == '>'
			return e, nil
		}
	}
	what := "elements"
	switch kind {
	case "O":
		return encoding{}, errors.New("it holds an object array, a Python pickle that could run code and is never read; " +
			"save it again with a numeric dtype")
	case "c":
		what = "complex numbers"
	case "U", "S":
		what = "strings"
	case "M", "m":
		what = "dates or durations"
	}
	return encoding{}, fmt.Errorf("it holds %s of dtype %.20q, which a tensor cannot hold", what, descr)
}
