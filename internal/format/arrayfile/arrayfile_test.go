package arrayfile

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func npy(header, data string) []byte {
	return append(binary.LittleEndian.AppendUint16([]byte(npyMagic+"\x01\x00"), uint16(len(header))), header+data...)
}

func npyOf(descr, shape, data string) []byte {
	return npy(fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': %s, }\n", descr, shape), data)
}

func safetensors(header, data string) []byte {
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header+data...)
}

func gzipped(data []byte) []byte {
	var b bytes.Buffer
	z := gzip.NewWriter(&b)
	_, _ = z.Write(data)
	_ = z.Close()
	return b.Bytes()
}

func zipped(name string, data []byte) []byte {
	var b bytes.Buffer
	z := zip.NewWriter(&b)
	w, _ := z.Create(name)
	_, _ = w.Write(data)
	_ = z.Close()
	return b.Bytes()
}

// A whole is an array with its data at hand.
type whole struct {
	DType DType
	Shape []int
	Data  []byte
}

func (a whole) Entry(name string) Entry {
	return Entry{name, a.DType, a.Shape, func(w io.Writer) error { _, err := w.Write(a.Data); return err }}
}

func (a *whole) read(from Array) (err error) {
	a.DType, a.Shape = from.DType, from.Shape
	a.Data, err = io.ReadAll(from.Data)
	return err
}

// decodeAny reads a file of any format. A single array has the name "".
func decodeAny(file []byte) (map[string]whole, error) {
	arrays := map[string]whole{}
	r := bytes.NewReader(file)
	const limit = 1 << 20
	visit := func(name string, from Array) error {
		var a whole
		err := a.read(from)
		arrays[name] = a
		return err
	}
	_, err := decodeAll(r, r.Size(), limit, func(string) bool { return true }, visit)
	if errors.Is(err, ErrSingle) {
		err = decodeOne(r, r.Size(), limit, func(a Array) error { return visit("", a) })
	}
	return arrays, err
}

var soundFiles = []struct {
	name string
	file []byte
	want whole
}{
	{"fortran", npy("{'descr': '|u1', 'fortran_order': True, 'shape': (2, 3), }\n", "\x01\x02\x03\x04\x05\x06"),
		whole{Uint8, []int{2, 3}, []byte{1, 3, 5, 2, 4, 6}}},
	{"python 2", npyOf("|u1", "(2L,)", "\x01\x02"), whole{Uint8, []int{2}, []byte{1, 2}}},
	{"another writer", npy(`{"shape":(1,),"descr":"u1","fortran_order":False}`, "\x07"), whole{Uint8, []int{1}, []byte{7}}},
	{"big-endian int16", npyOf(">i2", "()", "\xff\xfe"), whole{Int32, nil, []byte{0xfe, 0xff, 0xff, 0xff}}},
	{"loose bools", npyOf("|b1", "(2,)", "\x00\xff"), whole{Bool, []int{2}, []byte{0, 1}}},
	{"idx", []byte("\x00\x00\x0c\x01\x00\x00\x00\x01\x01\x02\x03\x04"), whole{Int32, []int{1}, []byte{4, 3, 2, 1}}},
	{"gzipped idx", gzipped([]byte("\x00\x00\x08\x01\x00\x00\x00\x01{")), whole{Uint8, []int{1}, []byte("{")}},
	{"npz", zipped(".npy", npyOf("<u2", "(1,)", "\xff\xff")), whole{Int32, []int{1}, []byte{0xff, 0xff, 0, 0}}},
	// A header of 640 bytes makes the file start as a pickle does.
	{"safetensors", safetensors(fmt.Sprintf("%-640s", `{"":{"dtype":"I8","shape":[1],"data_offsets":[0,1]}}`), "\x05"),
		whole{Int32, []int{1}, []byte{5, 0, 0, 0}}},
}

func TestSoundFiles(t *testing.T) {
	for _, c := range soundFiles {
		got, err := decodeAny(c.file)
		if diff := cmp.Diff(c.want, got[""], cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Errorf("%s: %v %s", c.name, err, diff)
		}
		for n := range len(c.file) {
			if _, err := decodeAny(c.file[:n]); err == nil {
				t.Errorf("%s: its first %d bytes were accepted", c.name, n)
			}
		}
	}
}

var badFiles = []struct {
	want string
	file []byte
}{
	{"empty", nil},
	{"cut short", npyOf("<f4", "(1000000000,)", "abcd")},
	{"cut short", gzipped(npyOf("<f4", "(1000000000,)", "abcd"))},
	{"cut short", gzipped(npyOf("<f4", "(1000,)", "abcd"))},
	{"cut short", zipped("a.npy", npyOf("<f4", "(1000000000,)", "abcd"))},
	{"cut short", []byte("\x00\x00\x08\x02\x00\x01\x00\x00\x00\x01\x00\x00")},
	{"cut short", safetensors(`{"a":{"dtype":"U8","shape":[4000000000],"data_offsets":[0,4000000000]}}`, "a")},
	{"too large", npyOf("<f4", "(4294967296, 4294967296, 0)", "")},
	{"too large", npyOf("<f4", "(99999999999999999999999,)", "")},
	{"too large", []byte(npyMagic + "\x02\x00\xff\xff\xff\xff")},
	{"too large", []byte("\xff\xff\xff\xff\xff\xff\xff\x7f{\"a\":1}")},
	{"memory to unpack", gzipped(npyOf("|u1", "(2000000,)", string(make([]byte, 2_000_000))))},
	{"negative", npyOf("<f4", "(-1,)", "")},
	{"longer than its header says", npyOf("|u1", "(1,)", "ab")},
	{"object array", npyOf("|O", "(1,)", "\x80\x03")},
	{"complex", npyOf("<c8", "()", "abcdefgh")},
	{"strings", npyOf("<U1", "()", "abcd")},
	{"structured", npy("{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': (), }", "abcd")},
	{"does not fit in int64", npyOf("<u8", "()", "\xff\xff\xff\xff\xff\xff\xff\xff")},
	{"damaged", npy("{'descr': '<f4', 'shape': ()}", "abcd")},
	{"pickle", []byte("\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19.")},
	{"pickle", zipped("model/data.pkl", nil)},
	{"Git LFS", []byte("version https://git-lfs.github.com/spec/v1\n")},
	{"web page", []byte("<!DOCTYPE html><html>")},
	{"starts with", []byte("x,y\n1,2\n3,4\n")},
	{"F8_E4M3", safetensors(`{"a":{"dtype":"F8_E4M3","shape":[],"data_offsets":[0,1]}}`, "a")},
	{"twice", safetensors(`{"a":{"dtype":"U8","shape":[],"data_offsets":[0,1]},"a":{"dtype":"U8","shape":[],"data_offsets":[1,2]}}`, "ab")},
	{"starts at byte 0", safetensors(`{"a":{"dtype":"U8","shape":[],"data_offsets":[0,1]},"b":{"dtype":"U8","shape":[],"data_offsets":[0,1]}}`, "a")},
	{"needs 8 bytes", safetensors(`{"a":{"dtype":"F32","shape":[2],"data_offsets":[0,4]}}`, "abcd")},
	{"missing", safetensors(`{"a":{"dtype":"F32"}}`, "")},
}

func TestBadFilesAreRefusedBeforeTheirSizeIsAllocated(t *testing.T) {
	for i, c := range badFiles {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := decodeAny(c.file)
		runtime.ReadMemStats(&after)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("file %d: got %v, want %q", i, err, c.want)
		}
		if used := after.TotalAlloc - before.TotalAlloc; used > 1<<20 {
			t.Errorf("file %d: %d bytes were allocated", i, used)
		}
	}
}

func TestDamagedCompressedDataIsRefused(t *testing.T) {
	file := gzipped(npyOf("|u1", "(2,)", "ab"))
	file[len(file)-6]++
	if _, err := decodeAny(file); err == nil || !strings.Contains(err.Error(), "checksum") {
		t.Errorf("got %v", err)
	}
}

func TestRoundTrips(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	dir := t.TempDir()
	want := map[string]whole{}
	var all, numpy []Entry
	for i := range 40 {
		a := whole{DType: DType(i % 8), Shape: make([]int, r.IntN(4))}
		for axis := range a.Shape {
			a.Shape[axis] = r.IntN(5)
		}
		n, _ := byteCount(a.Shape, a.DType.Size())
		for range n {
			a.Data = append(a.Data, byte(r.IntN(min(256, 2<<(8*a.DType)))))
		}
		name := fmt.Sprintf(`é/<"%d">`, i)
		want[name], all = a, append(all, a.Entry(name))
		if a.DType == BFloat16 {
			continue
		}
		numpy = append(numpy, a.Entry(name))
		path := filepath.Join(dir, []string{"a.npy", "a.npy.gz"}[i%2])
		if err := WriteNPY(path, a.Entry(name)); err != nil {
			t.Fatal(err)
		}
		var got whole
		if err := Read(path, 1<<20, got.read); err != nil || !cmp.Equal(a, got, cmpopts.EquateEmpty()) {
			t.Errorf("%s: got %v, %v, want %v", path, got, err, a)
		}
	}

	path := filepath.Join(dir, "all")
	check := func(err error, count int, metadata map[string]string) {
		t.Helper()
		got, readErr := ReadAll(path, 1<<20, func(name string, from Array) error {
			var a whole
			if err := a.read(from); err != nil {
				return err
			}
			if count--; !cmp.Equal(want[name], a, cmpopts.EquateEmpty()) {
				t.Errorf("%s: got %v, want %v", name, a, want[name])
			}
			return nil
		})
		if err != nil || readErr != nil || count != 0 || !cmp.Equal(got, metadata) {
			t.Errorf("errors %v and %v, %d arrays missing, metadata %v", err, readErr, count, got)
		}
	}
	metadata := map[string]string{"step": "7"}
	check(WriteSafetensors(path, all, metadata), len(all), metadata)
	check(WriteSafetensors(path, nil, nil), 0, nil)
	check(WriteNPZ(path, nil), 0, nil)
	check(WriteNPZ(path, numpy), len(numpy), nil)

	before, _ := os.ReadFile(path)
	err := WriteNPZ(path, all)
	if after, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), "bfloat16") || !bytes.Equal(before, after) {
		t.Errorf("bfloat16 in a .npz file: got %v, and the old file must survive", err)
	}
}

func FuzzDecode(f *testing.F) {
	for _, c := range soundFiles {
		f.Add(c.file)
	}
	for _, c := range badFiles {
		f.Add(c.file)
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		arrays, err := decodeAny(file)
		if err != nil {
			return
		}
		for name, a := range arrays {
			if err := a.Entry(name).write(io.Discard); err != nil {
				t.Error(err)
			}
		}
	})
}
