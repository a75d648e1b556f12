// Package textfile gets the text out of a file that may be compressed, and in any common
// encoding. It is not public API.
package textfile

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
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"

	"github.com/gradbook/gradbook/internal/task"
)

// MaxBytes is the most text that a file may hold.
const MaxBytes = 2 << 30

// Read returns a file's content, looking through gzip, bzip2 and zip. A positive limit
// lowers MaxBytes. Errors name the file.
func Read(path string, limit int64) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	var size int64
	if info, err := f.Stat(); err == nil {
		size = info.Size()
	}
	data, err := unpack(f, size, limit)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return data, nil
}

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
	if text.Cap() > text.Len()+text.Len()/16 {
		return strings.Clone(text.String()), nil // a table keeps its text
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

// strangers are the beginnings of files that get mistaken for tables.
var strangers = [...][2]string{
	{"\xd0\xcf\x11\xe0", "a spreadsheet workbook, not text; export it as CSV"},
	{"PAR1\x15", "a Parquet file; use data.ReadParquet"},
	{"\x93NUMPY", "a NumPy file; use data.Load"},
	{"%PDF-", "a PDF file"},
	{"version https://git-lfs", "a Git LFS pointer, not the data; run git lfs pull"},
	{"<!DOCTYPE", "a web page, not the data"},
	{"<!doctype", "a web page, not the data"},
	{"<html", "a web page, not the data"},
	{"<?xml", "an XML file"},
	{"\xff\xfe\x00\x00", "UTF-32 text; save it as UTF-8"},
	{"\x00\x00\xfe\xff", "UTF-32 text; save it as UTF-8"},
}

// Decode returns composed UTF-8 with \n line ends and no byte-order mark, and notes on what
// it assumed. The name of the encoding may be empty, and a byte-order mark overrides it.
func Decode(data, name string) (text string, notes []string, err error) {
	for _, s := range strangers {
		if strings.HasPrefix(data, s[0]) {
			return "", nil, errors.New("it is " + s[1])
		}
	}
	e, notes, err := unmarked(data, name)
	if err == nil && e != nil {
		data, _, err = transform.String(unicode.BOMOverride(e.NewDecoder()), data)
	}
	if err != nil {
		return "", nil, err
	}
	head, controls := data[:min(len(data), 4096)], 0
	for _, b := range []byte(head) {
		if b > 0 && b < '\t' || b > '\r' && b < 0x1a {
			controls++
		}
	}
	if controls > len(head)/50+1 || strings.Count(head, "\x00") > len(head)/2 {
		return "", nil, errors.New("it holds binary data, not text")
	}
	data = strings.TrimSuffix(strings.TrimLeft(data, "\ufeff"), "\x1a") // DOS ends a file with ^Z
	data = strings.ReplaceAll(strings.ReplaceAll(data, "\r\n", "\n"), "\r", "\n")
	if data = norm.NFC.String(data); len(data) > MaxBytes {
		return "", nil, fmt.Errorf("the file is too large: the limit is %d bytes of text", MaxBytes)
	}
	return data, notes, nil
}

// unmarked returns the encoding that applies if there is no byte-order mark, or nil for UTF-8.
//
// No library makes this choice. x/net/html/charset looks at 1,024 bytes, so it takes UTF-8
// that starts as ASCII for Windows-1252, and it knows UTF-16 only by its mark.
func unmarked(data, name string) (e encoding.Encoding, notes []string, err error) {
	switch zero := strings.IndexByte(data[:min(len(data), 2)], 0); {
	case zero == 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), nil, nil
	case zero == 1 || strings.HasPrefix(data, "\xff\xfe") || strings.HasPrefix(data, "\xfe\xff"):
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), nil, nil
	case name != "":
		if e, err = htmlindex.Get(name); err != nil {
			err = fmt.Errorf(`the encoding %q is unknown; names look like "windows-1251", "shift_jis" and "gbk"`, name)
		}
		return e, nil, err
	case utf8.ValidString(data):
		return nil, nil, nil
	}
	// UTF-8 with a flaw has more good bytes beyond ASCII than bad, and would be spoilt throughout.
	valid, line := strings.ToValidUTF8(data, ""), 1+strings.Count(data[:strings.IndexRune(data, utf8.RuneError)], "\n")
	if len(valid)-utf8.RuneCountInString(valid) >= len(data)-len(valid) {
		return nil, nil, fmt.Errorf(`line %d is not valid UTF-8; name the file's encoding with data.Encoding, where "utf-8" replaces the bad bytes`, line)
	}
	return charmap.Windows1252, []string{fmt.Sprintf("line %d is not UTF-8, so the file was read as Windows-1252; data.Encoding names another", line)}, nil
}
