package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/gradbook/gradbook/internal/system/buildinfo"
	"github.com/gradbook/gradbook/kernel"
	"github.com/gradbook/gradbook/kernel/wire"
)

func (p *Program) kernel(args []string) error {
	if len(args) == 0 {
		return usageError{errors.New("the connection file is missing")}
	}
	if isHelp(args[0]) {
		return usageError{flag.ErrHelp}
	}
	// Clients may append arguments of their own, which are meant for IPython.
	connection, err := wire.ReadConnection(args[0])
	if err != nil {
		return exit{statusUsage, err}
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	kernel.OnClientExit(stop)
	outliveReaders()
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)

	// The ports open first, so that the client connects while the interpreter starts.
	server, err := kernel.Listen(connection, buildinfo.Version(), p.Stderr)
	if err != nil {
		return err
	}
	go func() {
		for range interrupts {
			server.Interrupt()
		}
	}()
	e, err := p.NewExecutor()
	if err != nil {
		fmt.Fprintln(p.Stderr, "gradbook kernel:", err)
		e = kernel.Unavailable(err)
	}
	server.Serve(ctx, e)
	return nil
}
