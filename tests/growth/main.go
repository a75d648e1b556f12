//go:build linux

// Growth shows that time and memory grow no faster than the job. It runs each case in cases/
// at two sizes, each in a fresh process, and fails if a ratio passes its bound.
//
//	go run ./tests/growth [PATTERN]
//
// A case is a line of description, its two sizes, and cells in which the constant n is the size:
//
//	== sizes 2000 20000
//	== cell
//	code that prepares, and panics at a wrong result
//	== measure [TITLE] [time=BOUND] [memory=BOUND]
//	code whose processor time, and whose rise in peak memory, are compared
package main

import (
	"bytes"
	"embed"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path"
	"regexp"
	"strconv"
	"strings"
)

//go:embed cases/*.txt
var files embed.FS

// Below these, a figure is mostly noise, and a ratio counts from them.
const leastSeconds, leastMiB = 0.02, 16

func main() {
	log.SetFlags(0)
	size := flag.Int("play", -1, "play the one case that is named at this `size`, and print its figures as JSON")
	flag.Parse()
	if *size >= 0 {
		check(json.NewEncoder(os.Stdout).Encode(must(play(must(load(flag.Arg(0))), *size))))
		return
	}
	pattern, good := must(regexp.Compile(flag.Arg(0))), true
	fmt.Println("| Case | Sizes | Processor time, s | Ratio | Memory, MiB | Ratio |\n|---|---|---|---|---|---|")
	for _, name := range names() {
		if pattern.MatchString(name) {
			good = compare(name, must(load(name))) && good
		}
	}
	if !good {
		os.Exit(1)
	}
}

func names() (all []string) {
	for _, file := range must(fs.Glob(files, "cases/*.txt")) {
		all = append(all, strings.TrimSuffix(path.Base(file), ".txt"))
	}
	return all
}

// compare prints a row for each measured cell, and reports whether all kept their bounds.
func compare(name string, c *growthCase) (good bool) {
	var figures [2][]figure
	for i, size := range c.sizes {
		cmd := exec.Command(must(os.Executable()), "-play", strconv.Itoa(size), name)
		var stderr bytes.Buffer
		cmd.Stderr = &stderr
		out, err := cmd.Output()
		if err != nil {
			log.Printf("%s at size %d: %v\n%.2000s", name, size, err, &stderr)
			return false
		}
		check(json.Unmarshal(out, &figures[i]))
	}
	good = true
	ratio := func(small, large, least, bound float64) string {
		r := max(large, least) / max(small, least)
		if bound > 0 && r > bound {
			good = false
			return fmt.Sprintf("%.1f, over %g", r, bound)
		}
		return fmt.Sprintf("%.1f", r)
	}
	for i, cell := range c.measured() {
		small, large := figures[0][i], figures[1][i]
		fmt.Printf("| %s | %d, %d | %.3f, %.3f | %s | %.0f, %.0f | %s |\n", strings.TrimSpace(name+" "+cell.title), c.sizes[0], c.sizes[1],
			small.Seconds, large.Seconds, ratio(small.Seconds, large.Seconds, leastSeconds, cell.time),
			small.MiB, large.MiB, ratio(small.MiB, large.MiB, leastMiB, cell.memory))
	}
	return good
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
