// Loading measures the work before a model, beside Pillow and pandas: loading and resizing
// photographs, and reading, joining and grouping three million flights.
//
//	npm pack vega-datasets@3.2.1 && tar xzf vega-datasets-3.2.1.tgz
//	go run ./tests/loading -flights package/data [-rounds N] [-cputime] [WORKLOAD...]
//
// Each round of each side is a fresh process, and the two take turns. The Python of
// GRADBOOK_TEST_PYTHON, else python3, needs pandas, pyarrow, Pillow and scikit-learn, whose
// sample photograph is used as it is and tiled to 12 megapixels.
package main

import (
	"cmp"
	_ "embed"
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gradbook/gradbook/data"
	"github.com/gradbook/gradbook/data/vision"
	"github.com/gradbook/gradbook/tensor"
)

//go:embed peer.py
var peer string

// A workload returns a number that the peer must arrive at too.
type workload struct {
	name, peer string
	repeats    int // within a round, after one that is not timed if there are several
	run        func(path string) float64
}

var workloads = []workload{
	{"small.jpg", "Pillow", 50, photograph},
	{"large.jpg", "Pillow", 3, photograph},
	{"flights", "pandas", 1, flights},
}

func must[T any](v T, err error) T {
	if err != nil {
		fmt.Fprintln(os.Stderr, "loading:", err)
		os.Exit(1)
	}
	return v
}

func photograph(path string) (brightness float64) {
	tensor.Scope(func() { brightness = vision.Resize(must(vision.Load(path)), 224, 224).Mean().Item() })
	return brightness
}

// flights sums the mean delays of the states from which the flights leave.
func flights(dir string) (sum float64) {
	all := must(data.ReadParquet(filepath.Join(dir, "flights-3m.parquet")))
	airports := must(data.ReadCSV(filepath.Join(dir, "airports.csv"))).Rename("iata", "origin")
	for _, part := range all.Join(airports, "origin").GroupBy("state") {
		tensor.Scope(func() { sum += part.TensorAs(tensor.Float64, "delay").Mean().Item() })
	}
	return sum
}

// A result is what one process prints.
type result struct{ wall, cpu, answer, before, peak float64 }

func main() {
	dir := flag.String("flights", "", "the folder that holds flights-3m.parquet and airports.csv")
	rounds := flag.Int("rounds", 5, "how often to run each side")
	cputime := flag.Bool("cputime", false, "compare CPU time, for a busy machine")
	one := flag.String("one", "", "run one round of the workload, on this path")
	flag.Parse()
	chosen := slices.DeleteFunc(workloads, func(w workload) bool { return flag.NArg() > 0 && !slices.Contains(flag.Args(), w.name) })
	if *one != "" {
		chosen[0].round(*one)
		return
	}
	python, pictures := cmp.Or(os.Getenv("GRADBOOK_TEST_PYTHON"), "python3"), must(os.MkdirTemp("", "gradbook-loading-"))
	defer os.RemoveAll(pictures)
	output(python, "-c", peer, "prepare", pictures)
	for _, w := range chosen {
		path := filepath.Join(pictures, w.name)
		if w.name == "flights" {
			if path = *dir; path == "" {
				fmt.Println("flights: left out, for want of -flights DIR")
				continue
			}
		}
		var ours, theirs []result
		for range *rounds {
			ours = append(ours, parse(output(must(os.Executable()), "-one", path, w.name)))
			theirs = append(theirs, parse(output(python, "-c", peer, w.peer, path, fmt.Sprint(w.repeats))))
		}
		w.report(ours, theirs, *cputime)
	}
}

func output(argv ...string) string {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stderr = os.Stderr
	return string(must(cmd.Output()))
}

func parse(text string) (r result) {
	must(fmt.Sscan(text, &r.wall, &r.cpu, &r.answer, &r.before, &r.peak))
	return r
}

func (w workload) round(path string) {
	before := peakMiB()
	if w.repeats > 1 {
		w.run(path)
	}
	start, cpu, answer := time.Now(), cpuSeconds(), 0.0
	for range w.repeats {
		answer = w.run(path)
	}
	n := float64(w.repeats)
	fmt.Println(time.Since(start).Seconds()/n, (cpuSeconds()-cpu)/n, answer, before, peakMiB())
}

// cpuSeconds and peakMiB read /proc, and are 0 where there is none.
func cpuSeconds() float64 {
	var user, system float64
	stat, _ := os.ReadFile("/proc/self/stat")
	if fields := strings.Fields(string(stat)); len(fields) > 14 {
		must(fmt.Sscan(fields[13]+" "+fields[14], &user, &system))
	}
	return (user + system) / 100
}

func peakMiB() (size float64) {
	status, _ := os.ReadFile("/proc/self/status")
	if _, rest, ok := strings.Cut(string(status), "VmHWM:"); ok {
		must(fmt.Sscan(rest, &size))
	}
	return size / 1024
}

func (w workload) report(ours, theirs []result, cputime bool) {
	median := func(results []result, of func(result) float64) float64 {
		return of(slices.SortedFunc(slices.Values(results), func(a, b result) int { return cmp.Compare(of(a), of(b)) })[len(results)/2])
	}
	row := func(what, unit string, of func(result) float64) {
		a, b := median(ours, of), median(theirs, of)
		fmt.Printf("%-10s %-22s gradbook %7.1f %-3s  %s %7.1f %-3s  %.2f times\n", w.name, what, a, unit, w.peer, b, unit, a/b)
	}
	if cputime {
		row("CPU time", "ms", func(r result) float64 { return 1000 * r.cpu })
	} else {
		row("time", "ms", func(r result) float64 { return 1000 * r.wall })
	}
	row("peak memory", "MiB", func(r result) float64 { return r.peak })
	row("of that, after imports", "MiB", func(r result) float64 { return r.peak - r.before })
	if a, b := ours[0].answer, theirs[0].answer; math.Abs(a-b) > 2e-3*math.Abs(b) {
		must(0, fmt.Errorf("%s: the answer is %v, and %s's is %v", w.name, a, w.peer, b))
	}
}
