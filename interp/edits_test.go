package interp

import (
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/gradbook/gradbook/interp/rt/forge"
)

func TestAddingAMethodReachesTheEndOfLongChains(t *testing.T) {
	n := open(t)
	n.do(`type leaf struct{}
type node struct{ next *node; value any }
type cons struct{ first int; rest any }
head, boxed, byKey := &node{value: leaf{}}, any(leaf{}), map[any]any{cons{rest: leaf{}}: []any{leaf{}}}
for range 20000 { head, boxed = &node{next: head}, cons{rest: boxed} }`)
	n.do("debug.SetMaxStack(1 << 20);")
	n.do("func (leaf) String() string { return \"leaf\" }")
	n.do("debug.SetMaxStack(1 << 30 + 1);")
	n.gives(`for head.next != nil { head = head.next }
for i := 1; i < 20000; i++ { boxed = boxed.(cons).rest }
fmt.Println([]any{head.value}, reflect.ValueOf(boxed).Field(1).Elem().NumMethod(), byKey[cons{rest: leaf{}}])`, "[leaf] 1 [leaf]")
}

func TestMethodsPromotedFromCompiledTypes(t *testing.T) {
	n := open(t)
	n.do(`type word struct{ *tensor.Tensor }
type wide struct{ id int; *word; time.Duration; error; strings.Builder }
type sizer interface{ Dim(int) int }
w := wide{word: &word{tensor.Ones(3)}, Duration: time.Hour, error: io.EOF}`)
	n.gives("fmt.Println(sizer(w).Dim(0), sizer(&w).Dim(0), sizer(*w.word).Dim(-1), error(w).Error(), any(w).(interface{ Hours() float64 }).Hours())", "3 3 3 EOF 1")
	n.gives("fmt.Fprint(&w, 12)\nw.Builder.String()", `"12"`)
	n.gives("m, _ := reflect.TypeOf(w).MethodByName(\"Hours\")\nm.Func.Call([]reflect.Value{reflect.ValueOf(w)})[0].Float()", "1")
	n.gives("fmt.Sprint(*w.word) == fmt.Sprint(w.Tensor)", "true")
	n.fails("sizer(wide{}).Dim(0)", "nil pointer")
	n.do("list := []any{*w.word}")
	n.gives("func (word) String() string { return \"mine\" }\nfunc (word) Format(f fmt.State, _ rune) { fmt.Fprint(f, \"mine\") }\nfmt.Println(list)", "[mine]")
}

// edit is the i-th version of a cell that declares a model.
func edit(i int) string {
	return fmt.Sprintf(`type inner struct{ scale%d float64 }
func (n inner) Name() string { return "inner" }
type Model struct {
	*tensor.Tensor
	inner
	extra [%d]byte
}
func (m *Model) Forward(x *tensor.Tensor) *tensor.Tensor { return x.Mul(m.Tensor) }
func (m Model) Size() int { return len(m.extra) }
model := &Model{Tensor: tensor.Ones(2)}
var layer nn.Module = model
_ = fmt.Sprint(layer.Forward(tensor.Ones(2)), *model)`, i, i+1)
}

func TestEditsOfAStructShareItsPromotedMethods(t *testing.T) {
	n := open(t)
	for i := 0; forge.UsedEntries() <= forge.MaxEntries/8; i++ {
		n.rerun().do(edit(i))
	}
	n.rerun().do(edit(1000))
	before := forge.UsedEntries()
	n.rerun().do(edit(1001))
	if used := forge.UsedEntries() - before; used > forge.MaxEntries/4000 {
		t.Errorf("an edit takes %d entry points, so a day of them would not fit", used)
	}
	n.gives("fmt.Println(reflect.ValueOf(*model).MethodByName(\"Len\").Call(nil)[0], any(*model).(interface{ Size() int }).Size())", "2 1002")
	n.fails("m, _ := reflect.TypeOf(*model).MethodByName(\"Len\")\nm.Func.Call([]reflect.Value{reflect.ValueOf(*model)})", "use reflect.Value.Method")
}

func TestValuesOfAReplacedTypeAreStale(t *testing.T) {
	n := open(t)
	const first = "type model struct{ inner; *tensor.Tensor }"
	n.do("type inner struct{}\nfunc (inner) Name() string { return \"inner\" }\ntype named interface{ Name() string }")
	n.do(first + "\nvar old any = model{Tensor: tensor.Ones(3)}")
	n.do("type model struct{ inner; size int }\nvar fresh any = model{}")
	n.gives("old.(interface{ Len() int }).Len()", "3")
	n.fails("old.(named).Name()", "stale", "main.model has changed")
	n.do(first)
	n.gives("old.(named).Name()", `"inner"`)
}

// BenchmarkDayOfEdits edits a struct that embeds a tensor 2,000 times, and compares the
// median cell of the last hundred with that of the first. A cell's time includes the
// release of memory that follows its reply.
func BenchmarkDayOfEdits(b *testing.B) {
	const edits, sample = 2000, 100
	heap := func() float64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc)
	}
	median := func(times []time.Duration) float64 {
		return slices.Sorted(slices.Values(times))[len(times)/2].Seconds() * 1000
	}
	version := 0
	for _, c := range []struct{ name, value string }{{"types", "nil"}, {"types and tensors", "tensor.Ones(2)"}} {
		b.Run(c.name, func(b *testing.B) {
			n := open(b)
			for b.Loop() {
				var times []time.Duration
				before := heap()
				for range edits {
					version++
					code := fmt.Sprintf("type Model struct{ *tensor.Tensor; field%d int }\nfunc (m *Model) Forward(x *tensor.Tensor) *tensor.Tensor { return x }\n"+
						"var model nn.Module = &Model{Tensor: %s}", version, c.value)
					start := time.Now()
					n.rerun().do(code)
					n.Settle()
					times = append(times, time.Since(start))
				}
				first, last := median(times[:sample]), median(times[edits-sample:])
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(first, "ms/first")
				b.ReportMetric(last, "ms/last")
				b.ReportMetric(last/first, "ratio")
				b.ReportMetric((heap()-before)/edits/1024, "KiB/edit")
			}
		})
	}
}
