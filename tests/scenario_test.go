package tests

import (
	"embed"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gradbook/gradbook/kernel/kerneltest"
)

// A scenario is a list of cells for one fresh kernel, after a description:
//
//	== cell [id=NAME] [times=N] [interrupt=SECONDS] [within=SECONDS]
//	the code, in which {{data}} stands for the folder of data sets
//	-- prints     the exact standard output
//	-- fails      the cell must fail; each line is a fragment of the error, in any letter case
//	-- shows      each line is a fragment of the results and displays, MIME types included
//	-- silent     no result and no display
//	-- mentions   each line is a fragment of any output at all
//
// They are embedded, so that "go test -c" gives a program for a machine with a GPU.
//
//go:embed scenarios/*.txt
var scenarios embed.FS

// slack stretches each "within", which tells what a user should see on an idle
// machine. Tests share theirs, so here it only catches a hang.
const slack = 10

var sections = []string{"prints", "fails", "shows", "silent", "mentions"}

type scenarioCell struct {
	line                     int
	id                       string
	times, interrupt, within float64
	parts                    map[string][]string
}

func (c *scenarioCell) text(part string) string {
	return strings.Trim(strings.Join(c.parts[part], "\n"), "\n")
}

func parseScenario(text string) (cells []*scenarioCell, err error) {
	var c *scenarioCell
	var part string
	for i, line := range strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n") {
		if options, ok := strings.CutPrefix(line, "== cell"); ok {
			c, part = &scenarioCell{line: i + 1, id: strconv.Itoa(i + 1), times: 1, within: 60, parts: map[string][]string{}}, "code"
			cells = append(cells, c)
			for option := range strings.FieldsSeq(options) {
				if err := c.set(option); err != nil {
					return nil, fmt.Errorf("line %d: %w", i+1, err)
				}
			}
		} else if name, ok := strings.CutPrefix(line, "-- "); c != nil && ok && slices.Contains(sections, name) {
			part, c.parts[name] = name, []string{}
		} else if c != nil {
			c.parts[part] = append(c.parts[part], line)
		}
	}
	if c == nil {
		return nil, fmt.Errorf("there is no cell")
	}
	return cells, nil
}

func (c *scenarioCell) set(option string) (err error) {
	name, value, _ := strings.Cut(option, "=")
	if number := (map[string]*float64{"times": &c.times, "interrupt": &c.interrupt, "within": &c.within})[name]; number != nil {
		*number, err = strconv.ParseFloat(value, 64)
		return err
	}
	if name != "id" {
		return fmt.Errorf("unknown option %q", option)
	}
	c.id = value
	return nil
}

// fault returns how a result falls short of the cell's sections, or "".
func (c *scenarioCell) fault(r kerneltest.Result) string {
	has := func(part string) bool { return c.parts[part] != nil }
	switch status := r.Reply["status"]; {
	case has("fails") && status != "error" || !has("fails") && status != "ok":
		return fmt.Sprintf("status %v: %.2000s", status, r.Error)
	case has("prints") && strings.Trim(r.Stdout, "\n") != c.text("prints"):
		return fmt.Sprintf("printed %.1000q, not %q", r.Stdout, c.text("prints"))
	case has("silent") && r.Shown != "":
		return fmt.Sprintf("showed %.400q", r.Shown)
	}
	for part, text := range map[string]string{"fails": r.Error, "shows": r.Shown, "mentions": r.Stdout + r.Stderr + r.Shown + r.Error} {
		for _, fragment := range c.parts[part] {
			if !strings.Contains(strings.ToLower(text), strings.ToLower(fragment)) {
				return fmt.Sprintf("%q is not in %.1000q", fragment, text)
			}
		}
	}
	return ""
}

func (c *scenarioCell) play(client *kerneltest.Client) kerneltest.Result {
	seconds := func(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }
	request := client.Start(c.text("code"), kerneltest.Object{"cellId": c.id})
	if c.interrupt > 0 {
		client.IOPub.NextFor(request) // busy: the kernel has begun the cell
		defer time.AfterFunc(seconds(c.interrupt), client.Interrupt).Stop()
	}
	return client.Finish(request, seconds(c.within*slack))
}

func TestScenarios(t *testing.T) {
	for _, file := range must(scenarios.ReadDir("scenarios")) {
		t.Run(strings.TrimSuffix(file.Name(), ".txt"), func(t *testing.T) {
			text := string(must(scenarios.ReadFile("scenarios/" + file.Name())))
			if strings.Contains(text, "{{data}}") {
				text = strings.ReplaceAll(text, "{{data}}", filepath.ToSlash(dataSets()))
			}
			cells, err := parseScenario(text)
			if err != nil {
				t.Fatal(err)
			}
			client, _ := newUser(t).startKernel(gradbook(t))
			line := 0
			defer func() {
				if t.Failed() {
					t.Logf("in the cell at scenarios/%s:%d", file.Name(), line)
				}
			}()
			for _, c := range cells {
				line = c.line
				for range int(c.times) {
					if fault := c.fault(c.play(client)); fault != "" {
						t.Fatal(fault)
					}
				}
			}
		})
	}
}

// TestScenarioFaults shows that each section can fail a scenario.
func TestScenarioFaults(t *testing.T) {
	result := kerneltest.Result{Reply: kerneltest.Object{"status": "ok"}, Stdout: "12\n", Shown: "text/plain"}
	for sections, passes := range map[string]bool{
		"-- prints\n12\n-- shows\nTEXT/\n-- mentions\n2": true,
		"-- prints\n1": false, "-- prints": false, "-- fails": false, "-- silent": false, "-- shows\n12": false, "-- mentions\n3": false,
	} {
		if fault := must(parseScenario("== cell\n" + sections))[0].fault(result); (fault == "") != passes {
			t.Errorf("%q gave the fault %q", sections, fault)
		}
	}
}
