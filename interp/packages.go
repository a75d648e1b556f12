package interp

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/interp/check"
	"github.com/gradbook/gradbook/interp/internal/locate"
	"github.com/gradbook/gradbook/interp/lower"
	"github.com/gradbook/gradbook/interp/rt"
)

// A library is one version of a package that is run from source, made runnable.
type library struct {
	program *lower.Program
	storage map[*rt.Variable]any
}

// A rejection is edits that compiled, and whose initialisation failed. It is not tried
// again at each cell.
type rejection struct {
	text [sha256.Size]byte
	err  error
}

// loadPackages brings the notebook's packages up to date with their files, and loads
// those that a source imports. An edit that is broken leaves the old version in use, and
// fails only a cell that imports the package.
func (e *execution) loadPackages(source *check.Source) error {
	mayImport := strings.Contains(source.Text, "import")
	if len(e.libraries) == 0 && !mayImport {
		return nil
	}
	broken, err := e.applyEdits(mayImport)
	if err != nil {
		return err
	}
	var load *check.Load
	var imported []string
	if err := e.compiler(func() (err error) {
		load, imported, err = e.notebook.Imports(e.job.Context(), source)
		return err
	}); err != nil {
		return err
	}
	for _, path := range imported {
		if broken[path] != nil {
			load.Release()
			return broken[path]
		}
	}
	e.warnOfBroken(broken)
	return e.adopt(load)
}

func (e *execution) applyEdits(retry bool) (broken map[string]error, err error) {
	var load *check.Load
	if err := e.compiler(func() error {
		load, broken = e.notebook.Edits(e.job.Context())
		return nil
	}); err != nil || load.New == nil {
		return broken, err
	}
	text := sha256.Sum256([]byte(load.Text()))
	if e.rejected.text == text && !retry {
		load.Release()
	} else if err := e.adopt(load); err == nil || e.job.Cause() != nil {
		return broken, err
	} else {
		e.rejected = rejection{text, err}
	}
	for _, p := range load.New {
		broken[p.Path] = e.rejected.err
	}
	return broken, nil
}

func (e *execution) warnOfBroken(broken map[string]error) {
	for _, path := range slices.Sorted(maps.Keys(broken)) {
		err, p := broken[path], e.notebook.Package(path)
		if p == nil || !e.job.First(err.Error()) {
			continue
		}
		if gone := errors.Is(err, fs.ErrNotExist); gone && e.gone[p] {
			continue
		} else if gone {
			e.gone[p] = true // no edit is waiting, so once is enough
		}
		cause := err.Error()
		if fault, ok := errors.AsType[*rt.Fault](err); ok && len(fault.Calls) > 0 {
			cause = fmt.Sprintf("%s: %s: %s", fault.Calls[0].Site, fault.Name, fault.Message)
		}
		cause = strings.Join(strings.Fields(cause), " ")
		e.warn(fmt.Sprintf("warning: the last working version of package %s stays in use: %s", p.Types.Name(), cause))
	}
}

// adopt compiles and initialises the new packages of a load, and then checks again what
// depends on them. If one fails, all are as before.
func (e *execution) adopt(load *check.Load) error {
	if load.New == nil {
		return nil
	}
	var programs []*lower.Program
	err := e.compiler(func() error {
		for _, p := range load.New {
			p.Hooks = (&hooks{}).table()
			program, err := e.lower(p.Unit, p.Hooks)
			if err != nil {
				return err
			}
			programs = append(programs, program)
		}
		return nil
	})
	var started []library
	for i := 0; i < len(programs) && err == nil; i++ {
		p, lib := load.New[i], library{programs[i], map[*rt.Variable]any{}}
		for _, v := range lib.program.Globals {
			lib.storage[v] = v.NewStorage()
		}
		if p.Unedited {
			maps.Copy(lib.storage, e.libraries[e.notebook.Package(p.Path)].storage)
		}
		started = append(started, lib)
		if e.use(lib); !p.Unedited {
			err = e.await(rt.Start(e.job, func() { lib.program.Main.Call(nil) }))
		}
	}
	if err != nil {
		e.revert(load, started)
		return err
	}
	return e.commitPackages(load, started)
}

// use makes a version the one that code runs.
func (s *Session) use(lib library) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for v, storage := range lib.storage {
		v.Bind(storage)
	}
	if s.install(lib.program, map[*rt.Slot]bool{}) {
		s.universe.Renew()
	}
}

// revert puts back the versions that a load has begun to replace.
func (s *Session) revert(load *check.Load, started []library) {
	old := new(check.Load)
	for i, lib := range started {
		s.retire(load.New[i], lib, library{})
		if p := s.notebook.Package(load.New[i].Path); p != nil {
			s.use(s.libraries[p])
			old.New = append(old.New, p)
		}
	}
	load.Release()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.apply(s.notebook.Adopt(old), nil) // cells' instances of its generic code may have been replaced too
}

func (s *Session) commitPackages(load *check.Load, started []library) (err error) {
	for i, p := range load.New {
		if old := s.notebook.Package(p.Path); old != nil {
			s.retire(old, s.libraries[old], started[i])
			delete(s.libraries, old)
			defer old.Release()
		}
		s.libraries[p] = started[i]
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	defer catchOwnFault(&err)
	s.apply(s.notebook.Adopt(load), nil)
	return nil
}

// retire empties the functions and variables of a version that its successor lacks.
func (s *Session) retire(p *check.Package, lib, successor library) {
	s.mu.Lock()
	defer s.mu.Unlock()
	problem := "this code is stale: what it uses of package " + p.Types.Name() + " has changed its type or is gone; run the cell that made the code again"
	maps.DeleteFunc(s.slots, func(slot *rt.Slot, d *check.Decl) bool {
		if p.Holds(d) {
			slot.Retire(problem)
		}
		return p.Holds(d)
	})
	for v := range lib.storage {
		if successor.storage[v] == nil {
			v.Unbind(problem)
		}
	}
}

// get fetches modules. Cells then import their packages from source.
func (e *execution) get(_ part, argument string) error {
	modules := strings.Fields(argument)
	for i, m := range modules {
		if modules[i] = unquote(m); strings.HasPrefix(m, "-") {
			return errors.New("%get takes no flag: write MODULE@latest for the newest version")
		}
	}
	err := locate.Get(e.job.Context(), modules, streamWriter{e.job.Sink, output.Stderr})
	if err != nil && e.job.Cause() != nil {
		return errInterrupted
	}
	if err != nil {
		return fmt.Errorf("%%get %s: %w", argument, err)
	}
	return nil
}
