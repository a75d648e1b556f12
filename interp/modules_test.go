package interp

import (
	"path"
	"strings"
	"testing"
)

// BenchmarkFirstImport times the import of popular modules into a new notebook, and checks
// that each then works. It downloads them first.
func BenchmarkFirstImport(b *testing.B) {
	b.Chdir(b.TempDir())
	for _, m := range []struct{ module, code, want string }{
		{"github.com/google/uuid@v1.6.0", `uuid.NewSHA1(uuid.NameSpaceDNS, []byte("python.org"))`, "886313e1-3b8a-5372-9b90-0c9aee199e5d"},
		{"github.com/shopspring/decimal@v1.4.0", `decimal.RequireFromString("0.1").Add(decimal.NewFromFloat(0.2))`, "0.3"},
		{"github.com/google/btree@v1.1.3", "t := btree.NewOrderedG[int](3)\nfor i := range 1000 { t.ReplaceOrInsert(i * 7 % 1000) }\nt.Max()", "999, true"},
		{"gopkg.in/yaml.v3@v3.0.1", "var c struct{ Layers []int }\nyaml.Unmarshal([]byte(\"layers: [1, 2]\"), &c)\nc.Layers", "[1 2]"},
		{"github.com/samber/lo@v1.53.0", "lo.GroupBy(lo.Range(5), func(i int) int { return i % 2 })", "map[0:[0 2 4] 1:[1 3]]"},
	} {
		module, _, _ := strings.Cut(m.module, "@")
		b.Run(path.Base(module), func(b *testing.B) {
			n := open(b)
			n.mentions("%get " + m.module)
			for b.Loop() {
				n.do("%reset\nimport \"" + module + "\"")
			}
			n.gives(m.code, m.want)
		})
	}
}
