package data

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/internal/engine/lifetime"
	"github.com/gradbook/gradbook/tensor"
)

func check(t *testing.T, got any, want string) {
	t.Helper()
	if s := fmt.Sprint(got); s != want {
		t.Errorf("got %s, want %s", s, want)
	}
}

func panics(t *testing.T, want string, f func()) {
	t.Helper()
	defer func() {
		t.Helper()
		if err, ok := recover().(*tensor.Error); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("got the panic %v, want %q", err, want)
		}
	}()
	f()
}

func write(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestDigits(t *testing.T) {
	x, y := Digits()
	check(t, []any{x.DType(), x.Shape(), y.DType(), y.Shape()}, "[float32 [1797 64] int64 [1797]]")
	table, err := ReadCSV("digits.csv.gz")
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(x.Float32s(), table.Drop("64").Tensor().Float32s()) || !slices.Equal(y.Ints(), table.Ints("64")) {
		t.Error("Digits and ReadCSV disagree")
	}
	check(t, y.BinCount(10).Ints(), "[178 182 177 183 181 182 181 179 174 180]")
}

func TestBatchesCoverEachRowOnceInANewOrder(t *testing.T) {
	y := tensor.Arange(23)
	batches := Batches(y.Unsqueeze(1).Mul(10), y, 5)
	epoch := func() (rows []int) {
		for xb, yb := range batches {
			if !slices.Equal(xb.Ints(), yb.Mul(10).Ints()) {
				t.Errorf("the rows %v have the labels %v", xb.Ints(), yb.Ints())
			}
			rows = append(rows, yb.Ints()...)
		}
		return rows
	}
	tensor.Seed(1)
	first, second := epoch(), epoch()
	tensor.Seed(1)
	if slices.Equal(first, second) || !slices.Equal(first, epoch()) || !slices.Equal(slices.Sorted(slices.Values(first)), y.Ints()) {
		t.Errorf("the epochs are %v and %v", first, second)
	}
}

func TestBatchOptions(t *testing.T) {
	collect := func(opts ...Option) (batches, indices [][]int) {
		for xb, yb := range Batches(tensor.Arange(5), nil, 2, opts...) {
			if batches = append(batches, xb.Ints()); yb != nil {
				t.Error("labels from nowhere")
			}
		}
		for _, rows := range slices.Collect(Indices(5, 2, opts...)) { // they outlive the loop
			indices = append(indices, rows.Ints())
		}
		return batches, indices
	}
	check(t, fmt.Sprint(collect(InOrder())), "[[0 1] [2 3] [4]] [[0 1] [2 3] [4]]")
	check(t, fmt.Sprint(collect(InOrder(), DropLast())), "[[0 1] [2 3]] [[0 1] [2 3]]")
	before, _ := tensor.DefaultGenerator().MarshalBinary()
	check(t, fmt.Sprint(collect(Generator(tensor.NewGenerator(3)))), fmt.Sprint(collect(Generator(tensor.NewGenerator(3)))))
	if after, _ := tensor.DefaultGenerator().MarshalBinary(); !slices.Equal(before, after) {
		t.Error("the default generator was used")
	}
	for range Batches(tensor.Zeros(0, 3), nil, 2) {
		t.Error("a batch of nothing")
	}
}

func TestAnIteratorHoldsNoMemory(t *testing.T) {
	before := tensor.Memory().Live
	x := tensor.Ones(100, 10)
	batches := Batches(x, nil, 10)
	for xb := range batches {
		xb.Release()
		break
	}
	if x.Release(); tensor.Memory().Live != before {
		t.Errorf("%d bytes are left", tensor.Memory().Live-before)
	}
	panics(t, "released", func() { batches(func(_, _ *tensor.Tensor) bool { return true }) })
}

func TestSplit(t *testing.T) {
	y := tensor.Arange(100)
	train, test := Split(y.Mul(2), y, 0.07)
	all := slices.Concat(train.Y.Ints(), test.Y.Ints())
	if test.Y.Len() != 7 || slices.IsSorted(all) || !slices.Equal(slices.Sorted(slices.Values(all)), y.Ints()) || !slices.Equal(test.X.Ints(), test.Y.Mul(2).Ints()) {
		t.Errorf("got %v and %v", train.Y.Ints(), test.Y.Ints())
	}
	_, test = Split(y, nil, 0.015, InOrder())
	check(t, test.X.Ints(), "[98 99]")
}

func TestMisuse(t *testing.T) {
	x := tensor.Zeros(4, 2)
	panics(t, "x [4 2] and y [3]", func() { Batches(x, tensor.Zeros(3), 2) })
	panics(t, "Batches: the tensor is nil", func() { Batches(nil, nil, 2) })
	panics(t, "at least 1", func() { Indices(4, 0) })
	panics(t, "no batch of 5", func() { Batches(x, nil, 5, DropLast()) })
	panics(t, "Header() does not apply", func() { Batches(x, nil, 2, Header()) })
	panics(t, "between 0 and 1", func() { Split(x, nil, 20) })
	panics(t, "none of the 4 rows", func() { Split(x, nil, 0.9) })
}

func TestFileErrorsNameTheFileAndLeaveNothing(t *testing.T) {
	dir := t.TempDir()
	one, all := filepath.Join(dir, "one.npy"), filepath.Join(dir, "all.safetensors")
	x, gone := tensor.Ones(1000), tensor.Ones(1)
	gone.Release()
	if err := errors.Join(Save(one, x), SaveAll(all, map[string]*tensor.Tensor{"a": x, "b": x})); err != nil {
		t.Fatal(err)
	}
	content, _ := os.ReadFile(all)
	lifetime.Sweep() // so that no garbage can make room
	before := tensor.Memory().Live
	second := func(_ any, err error) error { return err }
	tensor.SetMemoryLimit(before + 6000)
	tooLarge := second(LoadAll(all))
	tensor.SetMemoryLimit(0)
	if !errors.Is(tooLarge, tensor.ErrOutOfMemory) || !errors.Is(second(Load(one+"x")), os.ErrNotExist) {
		t.Errorf("errors.Is does not find the cause of %v", tooLarge)
	}
	for want, err := range map[string]error{
		"all.safetensors: it holds named arrays; use data.LoadAll": second(Load(all)),
		"one.npy: it holds one array with no name; use data.Load":  second(LoadAll(one)),
		"cut: the file is cut short":                               second(LoadAll(write(t, "cut", string(content[:len(content)-1])))),
		"long: the file is longer":                                 second(LoadAll(write(t, "long", string(content)+"x"))),
		"folder":                                                   second(Load(dir)),
		"released":                                                 Save(one, gone),
		"b: <nil>":                                                 SaveAll(all, map[string]*tensor.Tensor{"b": nil}),
		"as .csv":                                                  Save(filepath.Join(dir, "x.csv.gz"), x),
		"as .pt":                                                   SaveAll(filepath.Join(dir, "x.pt"), nil),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if after, _ := os.ReadFile(all); tensor.Memory().Live > before || !slices.Equal(content, after) {
		t.Errorf("%d bytes are left, or the file has changed", tensor.Memory().Live-before)
	}
}

func TestLoadNamedPassesOverTheOtherArrays(t *testing.T) {
	header := `{"a":{"dtype":"F8_E4M3","shape":[9000],"data_offsets":[0,9000]},"b":{"dtype":"U8","shape":[2],"data_offsets":[9000,9002]},` +
		`"c":{"dtype":"U8","shape":[1],"data_offsets":[9002,9003]}}`
	content := string(binary.LittleEndian.AppendUint64(nil, uint64(len(header)))) + header + strings.Repeat("x", 9000) + "\x01\x02\x03"
	var packed bytes.Buffer
	z := gzip.NewWriter(&packed)
	must(z.Write([]byte(content)))
	must(0, z.Close())
	for _, path := range []string{write(t, "t", content), write(t, "t", packed.String())} {
		arrays := must(LoadNamed(path, "b"))
		check(t, []any{len(arrays), arrays["b"].Ints()}, "[1 [1 2]]")
		_, err := LoadNamed(path, "b", "d")
		check(t, err, path+`: there is no array "d"; the file has ["a" "b" "c"]`)
	}
}

func TestTable(t *testing.T) {
	table, err := ReadCSV(write(t, "t.csv", "ID,x,kind,size\n9007199254740993,0.1,<b>,10\n2,NA,a,9\n3,16777217,a,10\n4,1,c,300\n"))
	if err != nil {
		t.Fatal(err)
	}
	check(t, table.Ints("id"), "[9007199254740993 2 3 4]")
	check(t, table.TensorAs(tensor.Int64, "ID").Ints(), "[9007199254740993 2 3 4]")
	check(t, table.TensorAs(tensor.Float64, "x").Float64s(), "[0.1 NaN 1.6777217e+07 1]")
	check(t, table.Head(2).Tensor("size", "x").Float32s(), "[10 0.1 9 NaN]")
	check(t, table.Head(0).Tensor("x").Shape(), "[0 1]")
	check(t, table.DropMissing().Strings("x"), "[0.1 16777217 1]")
	check(t, table.Filter(func(i int) bool { return i > 1 }).Rows(-1, 0).Ints("ID"), "[4 3]")
	check(t, table.Select("size", "x", "ID").Drop("x").Columns(), "[size ID]")

	train, test := table.Split(0.25, InOrder())
	codes, names := test.Categories("kind")
	check(t, []any{train.Len(), codes.Ints(), names}, "[3 [2] [<b> a c]]")
	check(t, train.OneHot("size").Float32s(), "[0 1 0 1 0 0 0 1 0]")
	if html := table.HTML(); strings.Contains(html, "<b>") || !strings.Contains(html, "&lt;b&gt;") {
		t.Error(html)
	}

	panics(t, `line 5, column "kind": "c" is not a number`, func() { test.Tensor() })
	panics(t, `line 2, column "x": "0.1" is not a whole number`, func() { table.Ints("x") })
	panics(t, `line 5, column "size": "300" does not fit in uint8`, func() { table.TensorAs(tensor.Uint8, "size") })
	panics(t, `no column "y" among ["ID" "x" "kind" "size"]`, func() { table.Strings("y") })
	panics(t, "row 4 is out of range", func() { table.Rows(4) })
}

func TestFilterLendsItsFunctionOneSliceUnlessThatChangesIt(t *testing.T) {
	table, err := ReadCSV(write(t, "t.csv", "x\n3\n1\nNA\n2\n5\n"))
	if err != nil {
		t.Fatal(err)
	}
	seen := map[*float64]bool{}
	large := table.Filter(func(i int) bool {
		x := table.Float64s("x")
		seen[&x[0]] = true
		return x[i] > 1
	})
	check(t, []any{large.Ints("x"), len(seen)}, "[[3 2 5] 1]")
	aboveMedian := table.Filter(func(i int) bool {
		all := table.Float64s("x")
		x := all[i]
		slices.Sort(all)
		return x > all[2]
	})
	check(t, aboveMedian.Ints("x"), "[3 5]")
	panics(t, `changed the slice of Float64s("x")`, func() {
		table.Filter(func(i int) bool { table.Float64s("x")[i/3*4] = 3; return true })
	})
	table.Float64s("x")[0] = 9
	check(t, table.Float64s("x"), "[3 1 NaN 2 5]")
}

func TestALargeTableHasAShortPreview(t *testing.T) {
	table, err := ReadCSV("digits.csv.gz", NoHeader())
	if err != nil {
		t.Fatal(err)
	}
	if got := table.String(); !strings.HasPrefix(got, "1,797 rows × 65 columns\n") || !strings.Contains(got, "\n1796 ") || len(got) > 1500 {
		t.Error(got)
	}
}
