package export

import (
	"cmp"
	"fmt"
	"go/types"
	"slices"
	"strings"
)

// flagOf gives the function of package flag for each type that has one.
var flagOf = map[string]string{
	"bool": "Bool", "int": "Int", "int64": "Int64", "uint": "Uint", "uint64": "Uint64",
	"float64": "Float64", "string": "String", "time.Duration": "Duration",
}

// addFlags lets the command line set the variables that some lines declare, as -p would.
func (x *exporter) addFlags(lines []*line) {
	pkg := mark(markAdded, "flag")
	var done []string
	var flags []string
	for _, l := range slices.Clone(lines) {
		usage := strings.TrimSpace(strings.TrimPrefix(l.beside, "//"))
		if above := strings.Split(strings.TrimSpace(l.above), "\n"); usage == "" {
			usage = strings.TrimSpace(strings.TrimPrefix(above[len(above)-1], "//"))
		}
		for _, t := range l.targets {
			if t.entity == nil || t.t == nil || x.current[t.name] != t.entity || slices.Contains(done, t.name) {
				continue
			}
			done = append(done, t.name)
			usage := cmp.Or(usage, "the notebook's parameter "+t.name)
			slice, isSlice := t.t.Underlying().(*types.Slice)
			const scalar = types.IsBoolean | types.IsInteger | types.IsFloat | types.IsString
			if function := flagOf[types.Unalias(t.t).String()]; function != "" {
				flags = append(flags, fmt.Sprintf("%s.%sVar(&%s, %q, %[3]s, %[5]q)", pkg, function, t.mark(), t.name, usage))
			} else if isBasic(t.t, scalar) || isSlice && isBasic(slice.Elem(), scalar) {
				flags = append(flags, fmt.Sprintf("%s.Func(%q, %q, %s(&%s))", pkg, t.name, usage, mark(markHelper, "parseInto"), t.mark()))
			}
		}
	}
	if len(flags) > 0 && !x.flagged {
		x.addText(strings.Join(append(flags, pkg+".Parse()"), "\n"))
	}
	x.flagged = true // as in a run, only the first such cell counts
}
