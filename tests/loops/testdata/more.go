// More plain Go, whose statements a cell runs at top level, on notebook variables.
package main

import (
	"container/heap"
	"fmt"
	"os"
	"sort"
	"strings"
	"time"
)

type node interface{ eval(x float64) float64 }
type (
	constant float64
	variable struct{}
	sum      struct{ a, b node }
	product  struct{ a, b node }
)

func (c constant) eval(float64) float64   { return float64(c) }
func (variable) eval(x float64) float64   { return x }
func (s *sum) eval(x float64) float64     { return s.a.eval(x) + s.b.eval(x) }
func (p *product) eval(x float64) float64 { return p.a.eval(x) * p.b.eval(x) }

type point struct{ x, y int }

type queue []point

func (q queue) Len() int { return len(q) }
func (q queue) Less(i, j int) bool {
	return q[i].x < q[j].x || q[i].x == q[j].x && q[i].y < q[j].y
}
func (q queue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *queue) Push(v any)   { *q = append(*q, v.(point)) }
func (q *queue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}

type tree struct {
	key         int
	left, right *tree
}

func insert(t *tree, key int) *tree {
	switch {
	case t == nil:
		return &tree{key: key}
	case key < t.key:
		t.left = insert(t.left, key)
	default:
		t.right = insert(t.right, key)
	}
	return t
}

func multiples(n, of int) func(func(int) bool) {
	return func(yield func(int) bool) {
		for i := range n {
			if i%of == 0 && !yield(i) {
				return
			}
		}
	}
}

func apply[T any](xs []T, f func(T) T) {
	for i, x := range xs {
		xs[i] = f(x)
	}
}

var start time.Time

func report(name string, checksum int) {
	fmt.Printf("%s %.2f %d\n", name, time.Since(start).Seconds()*1e3, checksum)
	start = time.Now()
}

func main() {
	content, _ := os.ReadFile(os.Getenv("TEXT"))
	text := string(content)
	start = time.Now()

	composite, primes := make([]bool, 2_000_000), 0
	for i := 2; i < len(composite); i++ {
		if !composite[i] {
			primes++
			for j := i * i; j < len(composite); j += i {
				composite[j] = true
			}
		}
	}
	report("sieve", primes)

	size := 120
	a, trace := make([][]float64, size), 0.0
	for i := range a {
		a[i] = make([]float64, size)
		for j := range a[i] {
			a[i][j] = float64((i + j) % 7)
		}
	}
	for i := range size {
		for j := range size {
			for k := range size {
				trace += a[i][k] * a[k][j]
			}
		}
	}
	report("matrix", int(trace))

	var formula node = variable{}
	for i := range 10 {
		formula = &sum{&product{formula, constant(0.5)}, constant(i)}
	}
	total := 0.0
	for i := range 30_000 {
		total += formula.eval(float64(i))
	}
	report("interfaces", int(total))

	distance, frontier := map[point]int{{}: 0}, []point{{}}
	for len(frontier) > 0 {
		p := frontier[0]
		frontier = frontier[1:]
		for _, d := range [4]point{{1, 0}, {0, 1}, {-1, 0}, {0, -1}} {
			next := point{p.x + d.x, p.y + d.y}
			if _, seen := distance[next]; !seen && next.x >= 0 && next.y >= 0 && next.x < 350 && next.y < 350 {
				distance[next] = distance[p] + 1
				frontier = append(frontier, next)
			}
		}
	}
	report("flood", distance[point{349, 349}])

	var root *tree
	for i := range 50_000 {
		root = insert(root, i*i*7919%1_000_003)
	}
	report("tree", root.right.key)

	count := 0
	for n := range multiples(2_000_000, 3) {
		count += n & 7
	}
	report("iterator", count)

	values, shift := make([]int, 1000), 3
	for range 1000 {
		apply(values, func(v int) int { return (v + shift) % 1009 })
	}
	report("closures", values[0])

	var out strings.Builder
	for _, r := range text {
		if 'a' <= r && r <= 'z' {
			r = 'a' + (r-'a'+13)%26
		}
		out.WriteRune(r)
	}
	report("builder", strings.Count(out.String(), "r"))

	order := make([]int, 100_000)
	for i := range order {
		order[i] = i * i * 7919 % 1_000_003
	}
	sort.Slice(order, func(i, j int) bool { return order[i] < order[j] })
	report("sortslice", order[50_000])

	pending, last := &queue{}, 0
	for i := range 50_000 {
		heap.Push(pending, point{i * i * 7919 % 1_000_003, i})
	}
	for pending.Len() > 0 {
		last = heap.Pop(pending).(point).y
	}
	report("heap", last)

	jobs, received := make(chan int, 64), 0
	go func() {
		defer close(jobs)
		for i := range 100_000 {
			jobs <- i
		}
	}()
	for n := range jobs {
		received += n
	}
	report("channel", received)
}
