package data

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gradbook/gradbook/tensor"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func csvOf(t *testing.T, text string) *Table {
	t.Helper()
	return must(ReadCSV(write(t, "t.csv", text), Header()))
}

// dump writes a table as "name:kind ... / row / row".
func dump(t *Table) string {
	rows := make([][]string, 1+t.Len())
	for _, f := range t.fields {
		rows[0] = append(rows[0], f.name+":"+f.cells.Kind().String())
		for i, s := range t.Strings(f.name) {
			rows[1+i] = append(rows[1+i], s)
		}
	}
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = strings.Join(row, "|")
	}
	return strings.Join(lines, " / ")
}

func TestTableOfAndWith(t *testing.T) {
	type Size struct{ w, h float32 }
	type Run struct {
		Size
		name  string //nolint:unused // TableOf reads it
		Box   Size
		Seed  *uint8
		loss  *tensor.Tensor //nolint:unused // TableOf reads it
		when  time.Time      //nolint:unused // TableOf reads it
		Done  bool
		Extra any
	}
	noon := time.Date(2024, 1, 31, 12, 0, 0, 5e8, time.FixedZone("", 7200))
	table := TableOf([]*Run{{Size{0.1, 2}, "a", Size{3, 4}, new(uint8(7)), tensor.Of(0.5), noon, true, 1}, {Extra: 2.5}})
	check(t, dump(table), "w:float|h:float|name:text|Box.w:float|Box.h:float|Seed:int|loss:float|when:date|Done:bool|Extra:float"+
		" / 0.1|2|a|3|4|7|0.5|2024-01-31 12:00:00.5+02:00|true|1 / 0|0||0|0||||false|2.5")
	check(t, table.Times("when")[0].Hour(), "12")

	values := []int{1 << 62, 2}
	more := table.Select("name").Rows(1, 0).With("n", values).With("p", tensor.Of([][]float32{{0.1}, {0.2}})).With("name", []bool{true, false})
	values[1] = 9
	check(t, dump(more.Rows(1, 0).Rename("P", "q")), "name:bool|n:int|q:float / false|2|0.2 / true|4611686018427387904|0.1")
	check(t, new(Table).With("x", []string{"1.5", ""}).Float64s("x"), "[1.5 NaN]")
	check(t, TableOf([]Size{}).SortBy("w").Tensor().Shape(), "[0 2]")

	panics(t, `column "x" has 1 value, and the table has 2 rows`, func() { table.With("x", []int{1}) })
	panics(t, "not [2 2]", func() { table.With("x", tensor.Ones(2, 2)) })
	panics(t, `row 0, column "X": a cell holds`, func() { TableOf([]struct{ X []int }{{}}) })
	panics(t, "slice of structs, not []int", func() { TableOf([]int{1}) })
	panics(t, `row 1, column "Seed": "" is missing`, func() { table.Ints("Seed") })
	panics(t, `there is a column "w" already`, func() { table.Rename("h", "w") })
}

func TestCodesShareANumbering(t *testing.T) {
	_, names := csvOf(t, "y\ncat\nant\nbee\n").Categories("y")
	test := csvOf(t, "y\ncat\nbee\nelk\n")
	check(t, test.Head(2).Codes("y", names).Ints(), "[2 1]")
	panics(t, `line 4, column "y": "elk" is not among the names ["ant" "bee" "cat"]`, func() { test.Codes("y", names) })
	panics(t, `"a" is among the names twice`, func() { test.Codes("y", []string{"a", "a"}) })
}

func TestDates(t *testing.T) {
	table := csvOf(t, "day,at,zoned,odd\n2024-02-01,2024/01/31 09:30,2024-01-31T23:00:00+02:00,01/02/2024\n2023-12-31,NA,2024-01-31 22:00:00.25+0200,\n")
	check(t, table.Times("at"), "[2024-01-31 09:30:00 +0000 UTC 0001-01-01 00:00:00 +0000 UTC]")
	check(t, table.SortBy("zoned").Times("zoned")[0], "2024-01-31 22:00:00.25 +0200 +0200")
	check(t, dump(table.ParseTimes("odd", "02/01/2006").Select("day", "odd")), "day:date|odd:date / 2024-02-01|2024-02-01 / 2023-12-31|")
	panics(t, `line 2, column "odd": "01/02/2024" is not a date like`, func() { table.Times("odd") })
	panics(t, "does not fit the layout", func() { table.ParseTimes("odd", time.DateOnly) })
	panics(t, `"2024-02-01" is a date, not a number`, func() { table.Tensor("day") })
}

func TestKeysCompareByValueAndLoseNoDigit(t *testing.T) {
	left := csvOf(t, "k,x,land,long\n1.0,a,NA,10000000000000000001\n,b,,10000000000000000002\n9,c,DE,10000000000000000001\n10,d,NA,5\n")
	right := new(Table).With("k", []any{10, 1, nil, 10}).With("x", []string{"p", "q", "r", "s"})
	joined := left.Select("k", "x").Join(right, "k")
	check(t, dump(joined), "k:float|x:text|x.1:text / 1.0|a|q / 10|d|p / 10|d|s")
	check(t, joined.Notes(), `[Join found no match for 2 of 4 rows, by ["k"]]`)
	kept := left.Select("k").LeftJoin(right)
	check(t, dump(kept), "k:float|x:text / 1.0|q / | / 9| / 10|p / 10|s")
	codes, names := kept.Rows(0, 2).Categories("x")
	check(t, fmt.Sprintf("%v %q", codes.Ints(), names), `[2 0] ["" "p" "q" "r" "s"]`)

	check(t, left.Join(csvOf(t, "land,n\nNA,1\n,2\n"), "land").Strings("x"), "[a d]")
	check(t, left.Join(left, "long").Len(), "6")
	check(t, left.SortBy("k").Strings("x"), "[a c d b]")
	check(t, left.SortByDescending("long", "k").Strings("x"), "[b c a d]")
	big := new(Table).With("k", make([]int, 1<<16))
	panics(t, "4294967296 rows", func() { big.Join(big) })
}

func TestSortJoinAndGroupAgreeWithPlainLoops(t *testing.T) {
	type row struct {
		A  *int
		B  string
		ID int
	}
	r := rand.New(rand.NewPCG(1, 2))
	random := func() (rows []row, table *Table) {
		for id := range 30 {
			rows = append(rows, row{[]*int{nil, new(-1), new(9), new(10)}[r.IntN(4)], string(rune('a' + r.IntN(3))), id})
		}
		chosen := r.Perm(30)[:r.IntN(30)] // so that the table is a view of another
		table = TableOf(rows).Rows(chosen...)
		for _, i := range chosen {
			rows = append(rows, rows[i])
		}
		return rows[30:], table
	}
	a := func(x row) int { return *cmp.Or(x.A, new(math.MaxInt)) }
	for range 200 {
		left, table := random()
		right, other := random()
		var sorted, pairs, grouped, gotGroups []int
		for _, x := range slices.SortedStableFunc(slices.Values(left), func(x, y row) int { return cmp.Or(cmp.Compare(a(x), a(y)), cmp.Compare(x.B, y.B)) }) {
			sorted = append(sorted, x.ID)
		}
		for _, x := range left {
			for _, y := range right {
				if x.A != nil && a(x) == a(y) && x.B == y.B {
					pairs = append(pairs, x.ID, y.ID)
				}
			}
			for _, y := range left {
				if a(x) == a(y) && x.B == y.B && !slices.Contains(grouped, y.ID) {
					grouped = append(grouped, y.ID)
				}
			}
		}
		for key, part := range table.GroupBy("A", "B") {
			gotGroups = append(gotGroups, part.Ints("ID")...)
			check(t, key, fmt.Sprint(slices.Concat(slices.Compact(part.Strings("A")), slices.Compact(part.Strings("B")))))
		}
		check(t, table.SortBy("A", "B").Ints("ID"), fmt.Sprint(sorted))
		check(t, table.Join(other, "A", "B").TensorAs(tensor.Int64, "ID", "ID.1").Ints(), fmt.Sprint(pairs))
		check(t, gotGroups, fmt.Sprint(grouped))
	}
}

func TestSavedTablesComeBack(t *testing.T) {
	texts := []string{"=1+1", "'@x", "-5", "a;\"b\"\nc", "#1", "é"}
	table := csvOf(t, "zip;x;day\n007;1.234,5;2024-01-31\n12;2;NA\n1;-inf;\n1;;\n1;1;\n1;1;\n").With("+t", texts).With("ok", make([]bool, 6))
	dir := t.TempDir()
	for name, read := range map[string]func(string) (*Table, error){
		"t.csv": func(p string) (*Table, error) { return ReadCSV(p) }, "t.tsv": func(p string) (*Table, error) { return ReadCSV(p) }, "t.parquet": ReadParquet,
	} {
		must(0, table.Save(filepath.Join(dir, name)))
		back := must(read(filepath.Join(dir, name)))
		check(t, []any{back.Columns(), back.Strings("zip")[0], back.Float64s("x"), back.Times("day")[0].Day(), back.Strings("+t"), back.Strings("ok")[0]},
			fmt.Sprint([]any{table.Columns(), "007", []float64{1234.5, 2, math.Inf(-1), math.NaN(), 1, 1}, 31, texts, "false"}))
	}
	check(t, strings.SplitN(string(must(os.ReadFile(filepath.Join(dir, "t.csv")))), "\n", 5)[:4],
		`[zip,x,day,"'+t",ok 007,1234.5,2024-01-31,"'=1+1",false 12,2,,"''@x",false 1,-inf,,-5,false]`)

	gap := filepath.Join(dir, "gap.csv")
	must(0, new(Table).With("x", []float64{1, math.NaN(), 2}).Save(gap))
	check(t, string(must(os.ReadFile(gap))), "x\n1.0\nNA\n2.0\n")
	check(t, table.Save("t.xlsx"), "cannot save t.xlsx: the name must end in .csv, .tsv or .parquet")
}

func TestDamagedParquetIsAnError(t *testing.T) {
	path := filepath.Join(t.TempDir(), "t.parquet")
	must(0, csvOf(t, "a,b,c\n1,x,0.5\n,y,2\n").Save(path))
	whole := must(os.ReadFile(path))
	const endlessSchema = "PAR1\x29\xfc\xff\xff\xff\xff\x07\x00\x08\x00\x00\x00PAR1"
	for want, content := range map[string]string{"not a Parquet file": "a,b\n", "cut short": string(whole[:len(whole)-9]), "damaged": endlessSchema} {
		if _, err := ReadParquet(write(t, "bad", content)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for at := range whole {
		whole[at] ^= 0x55
		must(0, os.WriteFile(path, whole, 0o600))
		whole[at] ^= 0x55
		if table, err := ReadParquet(path); err == nil && dump(table) == "" && table.Len() > 2 {
			t.Errorf("byte %d: %d rows", at, table.Len())
		}
	}
}

func TestJSON(t *testing.T) {
	const lines = `{"id":9007199254740993,"x":1,"tag":"é NaN","size":{"w":2},"on":"2024-01-31"}` + "\n" + `{"x":2.5,"id":null,"size":null,"all":[1, 2]}` + "\n"
	const want = "id:int|x:float|tag:text|size.w:int|on:date|all:text / 9007199254740993|1|é NaN|2|2024-01-31| / |2.5||||[1,2]"
	array := "[\n" + strings.Replace(lines, "\n", ",\n", 1) + "]"
	for name, text := range map[string]string{
		"lines": lines, "array": array, "mark and CRLF": "\ufeff" + strings.ReplaceAll(lines, "\n", "\r\n\r\n"),
		"escapes": strings.Replace(array, "é", `\u00e9`, 1), "Windows-1252": strings.Replace(array, "é", "\xe9", 1),
		"wrapped": `{"count":2,"data":` + array + `}`, "Python's NaN": strings.Replace(lines, "null", "NaN", 1),
	} {
		if table, err := ReadJSON(write(t, "t.json", text)); err != nil || dump(table) != want {
			t.Errorf("%s: got %v, %v", name, table, err)
		}
	}
	check(t, dump(must(ReadJSON(write(t, "t.json", `[{"a":1,"b":-Infinity},{"a":"x"},{"a":true},{"a":18446744073709551617}]`)))),
		"a:text|b:float / 1|-Inf / x| / true| / 18446744073709551617|")
	for text, want := range map[string]string{
		"":                             "empty",
		lines[:len(lines)-5]:           "cut short",
		lines + lines + "{x}":          "line 5 is not JSON",
		"[\n{},\n{},\n]":               "line 4 is not JSON",
		"\n[{},\n 5]":                  `line 3: a record must be an object, and "5"`,
		lines + `{"a":1,"a":2}`:        `line 3: the record has the key "a" twice`,
		`{"a":{"0":1},"b":{"0":2}}`:    `orient="records"`,
		`{"a":[{}],"b":[{}]}`:          "several arrays",
		strings.Repeat("[", 1_000_000): "exceeded max depth",
	} {
		if _, err := ReadJSON(write(t, "t.json", text)); !strings.Contains(fmt.Sprint(err), "t.json: ") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}
