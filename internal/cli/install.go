package cli

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/install"
)

func parseTarget(args []string, t *install.Target, more func(*flag.FlagSet)) error {
	_, err := parse(args, 0, func(f *flag.FlagSet) {
		// An empty value, from an unset shell variable, must not widen an uninstall.
		f.Func("prefix", "", pathFlag(&t.Prefix))
		f.Func("name", "", func(s string) error {
			if t.Name = s; s == "" {
				return errors.New("the name is empty")
			}
			return nil
		})
		f.BoolVar(&t.SysPrefix, "sys-prefix", false, "")
		more(f)
	})
	if err != nil {
		return err
	}
	if err := t.Check(); err != nil {
		return usageError{err}
	}
	return nil
}

func (p *Program) install(args []string) error {
	var o install.Options
	err := parseTarget(args, &o.Target, func(f *flag.FlagSet) {
		f.Bool("user", true, "") // the default, which users of other kernels type from habit
		f.BoolVar(&o.CUDA, "cuda", false, "")
		f.Func("with", "", func(s string) error {
			if o.With = append(o.With, s); s == "" {
				return errors.New("the module is empty")
			}
			return nil
		})
	})
	if err != nil {
		return err
	}
	ctx, stop := interruptible()
	defer stop()
	_, err = install.Install(ctx, o, p.Stdout)
	return err
}

func (p *Program) uninstall(args []string) error {
	var t install.Target
	if err := parseTarget(args, &t, func(*flag.FlagSet) {}); err != nil {
		return err
	}
	ctx, stop := interruptible()
	defer stop()
	return install.Uninstall(ctx, t, p.Stdout)
}

func (p *Program) doctor(args []string) error {
	if _, err := parse(args, 0, nil); err != nil {
		return err
	}
	ctx, stop := interruptible()
	defer stop()
	if !install.Doctor(ctx, p.Stdout) {
		return exit{status: statusFailed}
	}
	return nil
}

func (p *Program) lab(args []string) error {
	if slices.ContainsFunc(args, isHelp) {
		return usageError{flag.ErrHelp}
	}
	path, flags, err := splitLabArgs(args)
	if err != nil {
		return usageError{err}
	}
	ctx, stop := interruptible()
	argv, err := install.Lab(ctx, path, p.Notebook, p.Stderr)
	stop()
	if err != nil {
		return err
	}
	// JupyterLab refuses an option that is given twice, and the user's should stand.
	argv = slices.DeleteFunc(argv, func(ours string) bool {
		name, _, _ := strings.Cut(ours, "=")
		return strings.HasPrefix(ours, "--") && slices.ContainsFunc(flags, func(f string) bool { return strings.HasPrefix(f, name) })
	})
	return p.become(append(argv, flags...))
}

// labValueFlags are JupyterLab's short flags that take a value. Its long ones,
// which hold a dot, all do.
var labValueFlags = []string{"--port", "--port-retries", "--ip", "--browser", "--config", "--log-level", "--certfile", "--keyfile", "--sock"}

// splitLabArgs tells the folder from JupyterLab's flags and their values.
func splitLabArgs(args []string) (path string, flags []string, err error) {
	wantsValue := false
	for _, arg := range args {
		switch {
		case arg == "--":
		case wantsValue || strings.HasPrefix(arg, "-"):
			flags = append(flags, arg)
			wantsValue = !wantsValue && !strings.Contains(arg, "=") && (strings.Contains(arg, ".") || slices.Contains(labValueFlags, arg))
		case path != "":
			return "", nil, fmt.Errorf("unexpected argument %q; write JupyterLab's flags as --NAME=VALUE", arg)
		default:
			path = arg
		}
	}
	return path, flags, nil
}
