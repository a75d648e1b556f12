// Package cli is gradbook's command line: flags and wiring. It is not public API.
package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/gradbook/gradbook/internal/system/buildinfo"
	"github.com/gradbook/gradbook/kernel"
	"github.com/gradbook/gradbook/kernel/child"
)

// A Program is the command line, with what it needs from the rest of gradbook.
type Program struct {
	NewExecutor    func() (kernel.Executor, error)
	Notebook       []byte // the built-in one
	Stdin          io.Reader
	Stdout, Stderr io.Writer

	parted bool // a run has closed its kernel, and so has left the other ranks in order
}

// The exit statuses.
const (
	statusOK     = 0
	statusFailed = 1
	statusUsage  = 2 // also for a file that cannot be read or written
)

// An exit is an error with its exit status. A nil cause has been reported already.
type exit struct {
	status int
	cause  error
}

func (e exit) Error() string { return fmt.Sprint(e.cause) }

// A usageError is a command line that makes no sense.
type usageError struct{ error }

type command struct {
	name, help string
	run        func(p *Program, args []string) error
}

var commands = []command{
	{"lab", labHelp, (*Program).lab},
	{"run", runHelp, (*Program).run},
	{"export", exportHelp, (*Program).export},
	{"install", installHelp, (*Program).install},
	{"uninstall", uninstallHelp, (*Program).uninstall},
	{"doctor", doctorHelp, (*Program).doctor},
	{"version", versionHelp, (*Program).version},
	{"kernel", kernelHelp, (*Program).kernel},
}

// Run carries out the arguments that follow the program's name, and returns the
// exit status.
func (p *Program) Run(args []string) int {
	switch {
	case child.Wanted():
		return p.report(command{name: "run"}, p.serveParent())
	case len(args) == 0:
		fmt.Fprint(p.Stderr, overview())
		return statusUsage
	case args[0] == "help" && len(args) > 1:
		args = []string{args[1], "--help"}
	case args[0] == "--version" || args[0] == "-version":
		args = []string{"version"}
	}
	if args[0] == "help" || isHelp(args[0]) {
		fmt.Fprint(p.Stdout, overview())
		return statusOK
	}
	i := slices.IndexFunc(commands, func(c command) bool { return c.name == args[0] })
	if i < 0 {
		hint := `Try "gradbook --help".`
		if strings.HasSuffix(args[0], ".ipynb") || strings.HasSuffix(args[0], ".go") {
			hint = fmt.Sprintf(`Try "gradbook run %s".`, args[0])
		}
		fmt.Fprintf(p.Stderr, "gradbook: there is no command %q\n%s\n", args[0], hint)
		return statusUsage
	}
	if hasCUDA && os.Getenv(deviceVariable) == "" {
		_ = os.Setenv(deviceVariable, "cuda") // fails only for a malformed name
	}
	status := p.report(commands[i], commands[i].run(p, args[1:]))
	if args[0] == "run" && status != statusOK && !p.parted {
		forsakeRanks()
	}
	return status
}

func isHelp(arg string) bool { return arg == "-h" || arg == "-help" || arg == "--help" }

func (p *Program) report(c command, err error) int {
	status := statusFailed
	if e, ok := errors.AsType[exit](err); ok {
		status, err = e.status, e.cause
	} else if err == nil {
		status = statusOK
	}
	usage, isUsage := errors.AsType[usageError](err)
	switch {
	case isUsage && errors.Is(usage.error, flag.ErrHelp):
		fmt.Fprint(p.Stdout, "Usage: "+c.help)
		return statusOK
	case isUsage:
		fmt.Fprintf(p.Stderr, "gradbook %s: %v\nTry \"gradbook %[1]s --help\".\n", c.name, err)
		return statusUsage
	case err != nil:
		fmt.Fprintf(p.Stderr, "gradbook %s: %v\n", c.name, err)
	}
	return status
}

// parse reads the flags that define adds, wherever they stand before a "--", and
// returns the other arguments, of which there may be at most limit.
func parse(args []string, limit int, define func(*flag.FlagSet)) (rest []string, err error) {
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	if define != nil {
		define(flags)
	}
	var literal []string
	if i := slices.Index(args, "--"); i >= 0 {
		args, literal = args[:i], args[i+1:]
	}
	for {
		if err := flags.Parse(args); err != nil {
			return nil, usageError{err}
		}
		if flags.NArg() == 0 {
			break
		}
		rest, args = append(rest, flags.Arg(0)), flags.Args()[1:]
	}
	if rest = append(rest, literal...); len(rest) > limit {
		return nil, usageError{fmt.Errorf("unexpected argument %q", rest[limit])}
	}
	return rest, nil
}

// interruptible returns a context that ends at Ctrl-C, or when the process is told
// to end.
func interruptible() (context.Context, context.CancelFunc) {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	return signal.NotifyContext(context.Background(), signals...)
}

// outliveReaders makes a write to a closed pipe fail, instead of ending the process.
func outliveReaders() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

func (p *Program) version(args []string) error {
	if _, err := parse(args, 0, nil); err != nil {
		return err
	}
	fmt.Fprintf(p.Stdout, "gradbook %s %s %s/%s\n", buildinfo.Version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return nil
}
