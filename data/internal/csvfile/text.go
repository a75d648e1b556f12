package csvfile

import (
	"archive/zip"
	"bufio"
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/unicode/norm"

	"github.com/gradbook/gradbook/internal/task"
)

// unpack returns a file's content, looking through gzip, bzip2 and zip.
func unpack(f *os.File, size, limit int64) (string, error) {
	if limit <= 0 || limit > MaxBytes {
		limit = MaxBytes
	}
	tooLarge := fmt.Errorf("the file is too large: the limit is %d bytes of text", limit)
	if size > limit {
		return "", tooLarge
	}
	buffered := bufio.NewReader(f)
	peeked, _ := buffered.Peek(10) // an error comes again below
	var r io.Reader = buffered
	var err error
	switch head := string(peeked); {
	case strings.HasPrefix(head, "\x1f\x8b"):
		r, err = gzip.NewReader(r)
	case strings.HasPrefix(head, "BZh") && strings.HasSuffix(head, "1AY&SY"):
		r = bzip2.NewReader(r)
	case strings.HasPrefix(head, "PK\x03\x04"):
		r, err = onlyMember(f, size)
	}
	var text strings.Builder
	text.Grow(int(size))
	for err == nil {
		task.Current().Poll()
		if _, err = io.CopyN(&text, r, 1<<20); int64(text.Len()) > limit {
			return "", tooLarge
		}
	}
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, zip.ErrFormat) {
		return "", errors.New("the compressed file is cut short")
	}
	if !errors.Is(err, io.EOF) {
		return "", err
	}
	return text.String(), nil
}

func onlyMember(f *os.File, size int64) (io.Reader, error) {
	z, err := zip.NewReader(f, size)
	if err != nil {
		return nil, err
	}
	members := slices.DeleteFunc(z.File, func(m *zip.File) bool {
		return strings.HasSuffix(m.Name, "/") || strings.HasPrefix(m.Name, "__MACOSX/")
	})
	if slices.ContainsFunc(members, func(m *zip.File) bool { return m.Name == "[Content_Types].xml" || m.Name == "mimetype" }) {
		return nil, errors.New("it is a spreadsheet workbook, not text; export it as CSV")
	}
	if len(members) != 1 {
		return nil, fmt.Errorf("it is a zip archive of %d files; unpack the one that you want", len(members))
	}
	return members[0].Open()
}

// strangers are the beginnings of files that get mistaken for CSV.
var strangers = [...][2]string{
	{"\xd0\xcf\x11\xe0", "a spreadsheet workbook, not text; export it as CSV"},
	{"PAR1\x15", "a Parquet file; export it as CSV"},
	{"\x93NUMPY", "a NumPy file; use data.Load"},
	{"%PDF-", "a PDF file"},
	{"version https://git-lfs", "a Git LFS pointer, not the data; run git lfs pull"},
	{"<!DOCTYPE", "a web page, not the data"},
	{"<!doctype", "a web page, not the data"},
	{"<html", "a web page, not the data"},
	{"<?xml", "an XML file"},
	{`{"`, "a JSON file"},
	{`[{"`, "a JSON file"},
}

// decode returns composed UTF-8 with \n line ends and no byte-order mark.
func (t *Table) decode(data, name string) (string, error) {
	for _, s := range strangers {
		if strings.HasPrefix(data, s[0]) {
			return "", errors.New("it is " + s[1])
		}
	}
	e, err := t.findEncoding(data, name)
	if err == nil && e != nil {
		data, err = e.NewDecoder().String(data)
	}
	if err != nil {
		return "", err
	}
	head, controls := data[:min(len(data), 4096)], 0
	for _, b := range []byte(head) {
		if b > 0 && b < '\t' || b > '\r' && b < 0x1a {
			controls++
		}
	}
	if controls > len(head)/50+1 || strings.Count(head, "\x00") > len(head)/2 {
		return "", errors.New("it holds binary data, not text")
	}
	data = strings.TrimSuffix(strings.TrimLeft(data, "\ufeff"), "\x1a") // DOS ends a file with ^Z
	data = strings.ReplaceAll(strings.ReplaceAll(data, "\r\n", "\n"), "\r", "\n")
	if data = norm.NFC.String(data); len(data) > MaxBytes {
		return "", fmt.Errorf("the file is too large: the limit is %d bytes of text", MaxBytes)
	}
	return data, nil
}

// findEncoding returns nil for UTF-8.
func (t *Table) findEncoding(data, name string) (encoding.Encoding, error) {
	wide := func(i int) bool {
		return len(data) >= 4 && data[i] == 0 && data[i+2] == 0 && data[1-i] != 0 && data[3-i] != 0
	}
	switch {
	case strings.HasPrefix(data, "\xff\xfe\x00\x00"), strings.HasPrefix(data, "\x00\x00\xfe\xff"):
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), nil
	case strings.HasPrefix(data, "\xff\xfe"), strings.HasPrefix(data, "\xfe\xff"), wide(1):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), nil
	case wide(0):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM), nil
	case name != "":
		e, err := htmlindex.Get(name)
		if err != nil {
			return nil, fmt.Errorf(`the encoding %q is unknown; names look like "windows-1251", "shift_jis" and "gbk"`, name)
		}
		return e, nil
	case utf8.ValidString(data):
		return nil, nil
	}
	// Single-byte text hardly ever holds a valid sequence of UTF-8. A file that has more
	// good sequences than bad is UTF-8 with a flaw, which a change of encoding would spread.
	good, bad, first := 0, 0, -1
	for i, r := range data {
		if r == utf8.RuneError && !strings.HasPrefix(data[i:], "\ufffd") {
			if bad++; first < 0 {
				first = i
			}
		} else if r >= utf8.RuneSelf {
			good++
		}
	}
	line := 1 + strings.Count(data[:first], "\n")
	if good >= bad {
		return nil, fmt.Errorf(`line %d is not valid UTF-8; name the file's encoding with data.Encoding, where "utf-8" replaces the bad bytes`, line)
	}
	t.note("line %d is not UTF-8, so the file was read as Windows-1252; data.Encoding names another", line)
	return charmap.Windows1252, nil
}

// blankLines empties the given lines, so that the others keep their numbers.
func blankLines(text string, ranges [][2]int) string {
	if len(ranges) == 0 {
		return text
	}
	var b strings.Builder
	b.Grow(len(text) + 1)
	n := 0
	for line := range strings.Lines(text) {
		if n++; slices.ContainsFunc(ranges, func(r [2]int) bool { return r[0] <= n && n <= r[1] }) {
			line = "\n"
		}
		b.WriteString(line)
	}
	return b.String()
}

// cutSeparatorLine empties a first line such as "sep=;", which Excel understands.
func cutSeparatorLine(text string) (rest string, separator byte) {
	line, _, _ := strings.Cut(text, "\n")
	if s, ok := strings.CutPrefix(strings.Trim(line, `"`), "sep="); ok && len(s) == 1 && s != `"` {
		return text[len(line):], s[0]
	}
	return text, 0
}
