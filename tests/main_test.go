// Package tests drives the gradbook program from outside, as its users and their
// tools do. It is not public API.
//
// A test that needs Jupyter or Chromium skips without it, and fails instead when
// CI is "true". These variables change what the tests use:
//
//	GRADBOOK_TEST_BINARY  a program to test in place of a fresh build
//	GRADBOOK_TEST_PYTHON  a Python that has Jupyter's clients; else python3 on PATH
//	GRADBOOK_TEST_DATA    a folder of real data sets for the scenarios
//	GRADBOOK_TEST_MPI     a list of the prefixes of MPI installations
//	GRADBOOK_SCREENSHOT   a PNG file for the browser test to write
package tests

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gradbook/gradbook/kernel/kerneltest"
)

// patience bounds any one command, so that a hang fails a test and names it.
const patience = 5 * time.Minute

// scratch holds what several tests share.
var scratch string

func TestMain(m *testing.M) {
	scratch = must(os.MkdirTemp("", "gradbook-tests-"))
	defer os.RemoveAll(scratch)
	m.Run()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func executable(name string) string {
	if runtime.GOOS == "windows" {
		return name + ".exe"
	}
	return name
}

var build = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("GRADBOOK_TEST_BINARY"); path != "" {
		return filepath.Abs(path)
	}
	// The go command caches a test's result by the files that the test itself
	// opens, and knows nothing of those that a build in another process reads.
	err := filepath.WalkDir("..", func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && path != ".." && strings.HasPrefix(d.Name(), ".") {
			return filepath.SkipDir
		}
		if err == nil {
			_, err = os.Lstat(path)
		}
		return err
	})
	if err != nil {
		return "", err
	}
	path := filepath.Join(scratch, executable("gradbook"))
	if text, err := exec.Command("go", "build", "-o", path, "../cmd/gradbook").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, text)
	}
	return path, nil
})

// gradbook returns the path of the program under test.
func gradbook(t *testing.T) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// A user has a new home directory, an empty working directory and an empty PATH.
type user struct {
	t         *testing.T
	home, dir string
	env       []string
}

func newUser(t *testing.T) *user {
	u := &user{t: t, home: t.TempDir(), dir: t.TempDir()}
	for _, v := range os.Environ() {
		name, _, _ := strings.Cut(v, "=")
		if !strings.HasPrefix(name, "JUPYTER") && !strings.HasPrefix(name, "XDG_") && name != "VIRTUAL_ENV" && name != "CONDA_PREFIX" {
			u.env = append(u.env, v)
		}
	}
	u.env = append(u.env, "PATH=", "HOME="+u.home, "USERPROFILE="+u.home, "APPDATA="+u.home, "LOCALAPPDATA="+u.home)
	return u
}

func (u *user) path(name string) string { return filepath.Join(u.dir, name) }

func (u *user) write(name, text string) {
	must(0, os.MkdirAll(filepath.Dir(u.path(name)), 0o755))
	must(0, os.WriteFile(u.path(name), []byte(text), 0o644))
}

func (u *user) read(name string) string {
	u.t.Helper()
	text, err := os.ReadFile(u.path(name))
	if err != nil {
		u.t.Fatal(err)
	}
	return string(text)
}

// command returns a command that is ended with the test at the latest.
func (u *user) command(argv ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(u.t.Context(), patience)
	u.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = u.dir, u.env, 10*time.Second
	return cmd
}

// run fails the test unless the command exits with the status.
func (u *user) run(status int, argv ...string) (stdout, stderr string) {
	u.t.Helper()
	var out, errs strings.Builder
	cmd := u.command(argv...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	err := cmd.Run()
	if err != nil && !errors.As(err, new(*exec.ExitError)) || cmd.ProcessState.ExitCode() != status {
		u.t.Fatalf("%q: %v, want status %d\nstdout:\n%s\nstderr:\n%s", argv, err, status, &out, &errs)
	}
	return out.String(), errs.String()
}

// A process is a command that runs beside the test.
type process struct {
	*exec.Cmd
	log    string // the file that holds its output
	exited chan struct{}
}

// start runs a command in the background. A failed test prints its output.
func (u *user) start(cmd *exec.Cmd) *process {
	u.t.Helper()
	log := must(os.CreateTemp(u.t.TempDir(), ""))
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		u.t.Fatal(err)
	}
	p := &process{cmd, log.Name(), make(chan struct{})}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // tests read ProcessState
	}()
	u.t.Cleanup(func() {
		<-p.exited
		if text := p.output(); u.t.Failed() && text != "" {
			u.t.Logf("%s wrote:\n%.8000s", filepath.Base(cmd.Path), text)
		}
	})
	return p
}

func (p *process) output() string { return string(must(os.ReadFile(p.log))) }

// startKernel starts a program as Jupyter does, and connects to it.
func (u *user) startKernel(argv ...string) (*kerneltest.Client, *process) {
	u.t.Helper()
	connection := kerneltest.NewConnection(u.t)
	file := filepath.Join(u.t.TempDir(), "kernel.json")
	must(0, os.WriteFile(file, must(json.Marshal(connection)), 0o600))
	p := u.start(u.command(append(argv, "kernel", file)...))
	return kerneltest.Dial(u.t, connection), p
}

// eventually waits for a condition.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Since(start) > 2*time.Minute {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

func contains(t *testing.T, text string, fragments ...string) {
	t.Helper()
	for _, f := range fragments {
		if !strings.Contains(text, f) {
			t.Errorf("%q is not in:\n%.3000s", f, text)
		}
	}
}

// notebook returns a notebook of code cells, the first of which holds the parameters.
func notebook(cells ...string) string {
	type object = map[string]any
	var list []object
	for i, code := range cells {
		list = append(list, object{
			"cell_type": "code", "id": fmt.Sprint("c", i), "source": code,
			"metadata": object{}, "outputs": []any{}, "execution_count": nil,
		})
	}
	list[0]["metadata"] = object{"tags": []string{"parameters"}}
	return string(must(json.Marshal(object{
		"nbformat": 4, "nbformat_minor": 5, "cells": list,
		"metadata": object{"kernelspec": object{"name": "gradbook", "display_name": "Go (gradbook)", "language": "go"}},
	})))
}
