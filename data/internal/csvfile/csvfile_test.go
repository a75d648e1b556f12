package csvfile

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// dump writes a table as "names / row / row", with its numbers parsed.
func dump(t *Table) (string, error) {
	var names []string
	for _, c := range t.Columns {
		names = append(names, c.Name)
	}
	out := strings.Join(names, "|")
	for row := range t.Len() {
		cells := make([]string, len(names))
		for i, c := range t.Columns {
			v, err := t.Float(row, i)
			switch {
			case err == nil:
				cells[i] = fmt.Sprint(v)
			case c.Kind == Text && !c.ambiguous:
				cells[i] = t.Text(row, i)
			default:
				return "", err
			}
		}
		out += " / " + strings.Join(cells, "|")
	}
	return out, nil
}

func read(text string, o Options) (string, error) {
	t, err := Parse(text, o)
	if err != nil {
		return "", err
	}
	return dump(t)
}

const (
	clean = "name,x,y\nJosé,1.5,1200\nBo,-2.25,4\nCy,3,5\n"
	want  = "name|x|y / José|1.5|1200 / Bo|-2.25|4 / Cy|3|5"
)

func utf16(s string) string {
	var b []byte
	for _, r := range s {
		b = append(b, byte(r), byte(r>>8))
	}
	return string(b)
}

func swap(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }

var likeClean = map[string]string{
	"clean":               clean,
	"byte-order mark":     "\ufeff" + clean,
	"CRLF":                swap("\n", "\r\n"),
	"CR":                  swap("\n", "\r"),
	"no last line end":    strings.TrimSpace(clean),
	"blank lines":         "\n" + swap("\n", "\n \n"),
	"UTF-16":              utf16("\ufeff" + swap(",", "\t")),
	"UTF-16 with no mark": utf16(clean),
	"Windows-1252":        swap("é", "\xe9"),
	"decomposed accents":  swap("é", "e\u0301"),
	"bars":                swap(",", "|"),
	"spaces":              swap(",", "   "),
	"padded":              swap(",", " , "),
	"quoted":              `"` + strings.TrimSuffix(swap(",", `", "`, "\n", "\"\n\""), `"`),
	"decimal commas":      swap(",", ";", ".", ","),
	"thousands points":    swap(",", ";", ".", ",", "1200", "1.200"),
	"thousands spaces":    swap("1200", "1\u00a0200"),
	"thousands commas":    swap("1200", `"1,200"`),
	"minus sign":          swap("-", "\u2212"),
	"Excel's sep line":    "sep=;\n" + swap(",", ";"),
	"trailing separators": swap("\n", ",\n"),
	"so, but the header":  strings.Replace(swap("\n", ",\n"), "y,", "y", 1),
	"title":               "Results\n" + clean,
	"title with a comma":  "Results, 2024\n\n" + clean,
	"padded title":        "Results,,\n,,\n" + clean + ",,\n",
	"export details":      "Exported,today,\nRows,3,\n,,\n" + clean,
	"many titles":         "a\nb\nc\nd\ne\nf\n" + clean,
	"comments":            "# one, two, three\n" + clean,
	"many comments":       strings.Repeat("# one, \"two\n#a=1\n\n", 30_000) + clean,
	"wide comments":       strings.Repeat("# a, 2, 3\n", 500) + clean,
	"other separators":    strings.Repeat("# a; b\n", 9) + clean,
	"savetxt header":      "# " + clean,
	"group names":         ",size,\n" + clean,
	"totals":              clean + "Total,2.25,1209\n",
	"footnote":            clean + "\nSource: a survey\n",
	"code fence":          "```csv\n" + clean + "```\n",
}

func TestFilesThatReadAsTheCleanOne(t *testing.T) {
	for name, text := range likeClean {
		if got, err := read(text, Options{}); got != want {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

var others = []struct {
	text, want string
	o          Options
}{
	{text: "x;y\r\n1,5;2\r\n\r\n3,25;\r\n", want: "x|y / 1.5|2 / 3.25|NaN"},
	{text: "1,2,3\n4,5,6\n", want: "0|1|2 / 1|2|3 / 4|5|6"},
	{text: "0,1,2\n3,4,5\n", want: "0|1|2 / 0|1|2 / 3|4|5"},
	{text: "1,5;2,5\n3,5;4,5\n", want: "0|1 / 1.5|2.5 / 3.5|4.5"},
	{text: "5.1,setosa\n4.9,virginica\n", want: "0|1 / 5.1|setosa / 4.9|virginica"},
	{text: "Ann,,\nBo,1,2\nCy,3,4\n", want: "0|1|2 / Ann|NaN|NaN / Bo|1|2 / Cy|3|4"},
	{text: "Title,,\n,,\n1,2,3\n4,5,6\n", want: "0|1|2 / 1|2|3 / 4|5|6"},
	{text: "p,x\ne,x\np,b\n", want: "0|1 / p|x / e|x / p|b"},
	{text: "1 2\n3 4\n", want: "0|1 / 1|2 / 3|4"},
	{text: "city\nNew York\nSan José\n", want: "city / New York / San José"},
	{text: ",city\nann,Rome\nbo,Oslo\n", want: "0|city / ann|Rome / bo|Oslo"},
	{text: ",0\n0,1.5\n1,2.5\n", want: "0.1|0 / 0|1.5 / 1|2.5"},
	{text: "s\tn\n\"Hi\" he said\t1\n\"oh\t2\n", want: `s|n / "Hi" he said|1 / "oh|2`},
	{text: "\"m\"\t\"s\"\n\"wren\"\t3.5\t10\n\"rook\"\t4.5\t20\n", want: "0|m|s / wren|3.5|10 / rook|4.5|20"},
	{text: "\"m\" \"s\"\n\"3\" 3.5 10\n\"7\" 4.5 20\n", want: "0|m|s / 3|3.5|10 / 7|4.5|20"},
	{text: "\"m\",\"s\"\n\"a\",\"x\",\"y\"\n\"b\",\"z\",\"w\"\n", want: "0|m|s / a|x|y / b|z|w"},
	{text: "\"m\",\"s\"\n\"a\",1,2\n", want: "0|m|s / a|1|2"},
	{text: "\"m\"\n\"a\",1\n\"b\",2\n", want: "0|m / a|1 / b|2"},
	{text: "# made by R\nm,s\nwren,1,2\nrook,3,4\n", want: "0|m|s / wren|1|2 / rook|3|4"},
	{text: "m,s\n1,5,6\n2,7,8\n", want: "0|m|s / 1|5|6 / 2|7|8"},
	{text: "m,s\n9,5,6\n4,7,8\n", o: Options{Header: Header}, want: "0|m|s / 9|5|6 / 4|7|8"},
	{text: "#ff0000,1\n#00ff00,2\nred,3\n", want: "0|1 / #ff0000|1 / #00ff00|2 / red|3"},
	{text: "# of it,n\n#1,5\n#2,6\nx,7\n", want: "of it|n / #1|5 / #2|6 / x|7"},
	{text: "#,name\n1,a\n2,b\n", want: "#|name / 1|a / 2|b"},
	{text: "# a, b\n# c, d\nname,city\nann,Rome\n", want: "name|city / ann|Rome"},
	{text: strings.Repeat("# hello\n", 400) + "x\n1\n2\n", want: "x / 1 / 2"},
	{text: "a,b\n,\n1,2\n\n3,4\n,\n\n", o: Options{KeepEmpty: true}, want: "a|b / NaN|NaN / 1|2 / NaN|NaN / 3|4 / NaN|NaN"},
	{text: "T,\n,\na,b\n1,2\nx\n3,4\n5,6\n,\nSource: me,\n", o: Options{KeepEmpty: true, Skip: [][2]int{{5, 5}}}, want: "a|b / 1|2 / 3|4 / 5|6"},
	{text: "x\n1\n\n2\n\n", o: Options{KeepEmpty: true}, want: "x / 1 / NaN / 2"},
	{text: "a,b\n", want: "a|b"},
	{text: "a,,\nx,1,2\ny,3,4\n", o: Options{Header: Header}, want: "a|1|2 / x|1|2 / y|3|4"},
	{text: "a,b\nc,d\n", o: Options{Header: NoHeader}, want: "0|1 / a|b / c|d"},
	{text: "land,2019,2020\nFR,1.5,2\nDE,3,4\n", want: "land|2019|2020 / FR|1.5|2 / DE|3|4"},
	{text: ",0,1\n0,5,6\n1,7,8\n", want: "0.1|0|1 / 0|5|6 / 1|7|8"},
	{text: "a,a,a.1,\n1,2,3,4\n", want: "a|a.2|a.1|3 / 1|2|3|4"},
	{text: "By,Ann\nOn,Monday\n\nx,y\n1,2\n3,4\n", want: "x|y / 1|2 / 3|4"},
	{text: "x,y\na,1\nb,oops\nc,3\nd,4\n", want: "x|y / a|1 / b|oops / c|3 / d|4"},
	{text: "x\n1,5\n2\n", want: "x / 1.5 / 2"},
	{text: "x\n1,5\n2,5\n", o: Options{Decimal: ','}, want: "x / 1.5 / 2.5"},
	{text: "x\n1\n\"\"\n2\n", want: "x / 1 / NaN / 2"},
	{text: "a\tb\tc\n\t1\t\n2\t\t3\n", want: "a|b|c / NaN|1|NaN / 2|NaN|3"},
	{text: "a,b\n\"x,\"\"y\"\"\nz\",1\n5\" disk,2\n", want: "a|b / x,\"y\"\nz|1 / 5\" disk|2"},
	{text: "a,tags\n1,x;y\n2,z;w\n", want: "a|tags / 1|x;y / 2|z;w"},
	{text: "a,b\n1.234,\"1,5\"\n", want: "a|b / 1.234|1.5"},
	{text: "a,b\nTRUE,NA\nfalse,-inf\n", want: "a|b / 1|NaN / 0|-Inf"},
	{text: "a,b\n0x10,1_0\n1,2\n", o: Options{Skip: [][2]int{{3, 3}}}, want: "a|b / 0x10|1_0"},
	{text: "a,b\n?,1\n2,3\n", o: Options{Missing: []string{"?"}}, want: "a|b / NaN|1 / 2|3"},
	{text: "firm,n\nA,1\nB,2\nTotal,7\n", want: "firm|n / A|1 / B|2 / Total|7"},
	{text: "\xc8\xec\xff,n\na,1\n", o: Options{Encoding: "windows-1251"}, want: "Имя|n / a|1"},
}

func TestOtherLayouts(t *testing.T) {
	for _, c := range others {
		if got, err := read(c.text, c.o); got != c.want {
			t.Errorf("%q: got %q, %v; want %q", c.text, got, err, c.want)
		}
	}
}

var refused = map[string]string{
	"":                                        "no rows",
	"\n,,\n":                                  "no rows",
	clean + "Di,1":                            "line 5 has 2 fields, but the table has 3: the file may be cut short",
	swap("Bo", "Lee, Bo"):                     "line 3 has 4 fields",
	"a,b\n1,2,3\n":                            "line 2 has 3 fields",
	"a,b\n1,2,3\n4,5,6\n":                     "line 1 has 2 fields, but line 2 has 3",
	"1,2\n1,2,3\n4,5,6\n":                     "line 1 has 2 fields, but line 2 has 3",
	swap("Bo", `"Bo`):                         "line 3 opens a quote",
	swap("Bo", `"Bo`, "Cy", `"Cy"`):           "line 3 has a quoted field",
	swap("y\n", "y\n,cm,kg\n"):                "line 2 has text above the numbers",
	"oops,1,2\n3,4,5\n6,7,8\n":                "line 1 mixes words and numbers",
	clean + clean:                             "line 5 repeats the header",
	"x\n1,5\n2,5\n":                           `line 2: "1,5" could be one number`,
	"a\tb\n1\t2\n3\t1,234\n":                  `line 3, column "b": "1,234" could be 1234 or 1.234`,
	swap("Cy", "\xff"):                        "line 4 is not valid UTF-8",
	"[\n  {\n    \"a\": 1,\n":                 "a JSON file",
	"\ufeff{ \"a\": 1}\n":                     "a JSON file",
	"[[1,2],\n[3,4]]":                         "a JSON file",
	"# a\n# b\n" + clean + "Di,1":             "line 7 has 2 fields",
	"name,size,2019,2020\na,1,2,3\nb,4,5,6\n": "line 1 mixes words and numbers",
	"\x93NUMPY\x01\x00":                       "NumPy",
	"\x01\x02\x03\x04\x05\x06\x07\n1":         "binary",
}

func TestErrorsNameTheLineAndTheCause(t *testing.T) {
	for text, want := range refused {
		if got, err := read(text, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestDroppedEmptyRowsAreNoted(t *testing.T) {
	for text, want := range map[string]string{
		"a,b\n1,2\n,\n3,4\n,\n": "[left out 2 empty rows, from line 3; data.KeepEmptyRows reads such rows as missing values]",
		"\na,b\n1,2\n3,4\n\n\n": "[]",
	} {
		if table, err := Parse(text, Options{}); err != nil || fmt.Sprint(table.Notes) != want {
			t.Errorf("%q: got %v, %v", text, table, err)
		}
	}
}

func TestIntegersAreExact(t *testing.T) {
	table, err := Parse("n\n9007199254740993\n-9223372036854775808\n12.0\n9007199254740993.0\n1.5\nNA\n9223372036854775808\n", Options{})
	if err != nil {
		t.Fatal(err)
	}
	exact := []int64{9007199254740993, -1 << 63, 12, 9007199254740993}
	for row := range table.Len() {
		got, err := table.Int(row, 0)
		if row < len(exact) && (err != nil || got != exact[row]) || row >= len(exact) && err == nil {
			t.Errorf("%s: got %d, %v", table.Text(row, 0), got, err)
		}
	}
}

func TestCompressedFiles(t *testing.T) {
	var gz, archive bytes.Buffer
	z := gzip.NewWriter(&gz)
	_, _ = z.Write([]byte(clean + strings.Repeat("\n", 5000)))
	_ = z.Close()
	a := zip.NewWriter(&archive)
	w, _ := a.Create("t.csv")
	_, _ = w.Write([]byte(clean))
	_ = a.Close()
	for _, c := range []struct {
		file  []byte
		limit int64
		want  string
	}{
		{gz.Bytes(), 0, want},
		{archive.Bytes(), 0, want},
		{gz.Bytes()[:gz.Len()-4], 0, "t.csv: the compressed file is cut short"},
		{archive.Bytes()[:archive.Len()-4], 0, "t.csv: the compressed file is cut short"},
		{gz.Bytes(), 1000, "too large"},
	} {
		path := filepath.Join(t.TempDir(), "t.csv")
		if err := os.WriteFile(path, c.file, 0o600); err != nil {
			t.Fatal(err)
		}
		table, err := Read(path, Options{Limit: c.limit})
		got := fmt.Sprint(err)
		if err == nil {
			got, _ = dump(table)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range likeClean {
		f.Add(text)
	}
	for text := range refused {
		f.Add(text)
	}
	for _, c := range others {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		table, err := Parse(text, Options{})
		if err != nil {
			return
		}
		names := map[string]bool{}
		for i, c := range table.Columns {
			if names[c.Name] || c.Name == "" {
				t.Errorf("the name %q is empty or repeated", c.Name)
			}
			names[c.Name] = true
			for row := range table.Len() {
				if _, err := table.Float(row, i); err != nil && c.Kind != Text {
					t.Errorf("in a column of kind %v: %v", c.Kind, err)
				}
			}
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for name, row := range map[string]string{"integers": "0,17,255,0,3,0,0,128\n", "floats": "0.125,-17.5,3.14159,2.5e-3,1200.75,0.1,7.25,19.99\n"} {
		text := "a,b,c,d,e,f,g,h\n" + strings.Repeat(row, 200_000)
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				if _, err := Parse(text, Options{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
