package rt

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"reflect"
	"sync"
	"time"
	"unsafe"

	"github.com/gradbook/gradbook/interp/rt/forge"
)

// substitutes stand in for the compiled symbols that would print past the
// notebook, outlast an interrupt or end the process, as some do when they meet a map
// that a goroutine writes.
var substitutes = map[string]any{
	"fmt.Print":   func(a ...any) (int, error) { return standardFile{os.Stdout}.WriteString(sprint(a...)) },
	"fmt.Println": func(a ...any) (int, error) { return standardFile{os.Stdout}.WriteString(sprintln(a...)) },
	"fmt.Printf":  func(f string, a ...any) (int, error) { return standardFile{os.Stdout}.WriteString(sprintf(f, a...)) },
	"fmt.Scan":    func(a ...any) (int, error) { return fmt.Fscan(standardFile{os.Stdin}, a...) },
	"fmt.Scanln":  func(a ...any) (int, error) { return fmt.Fscanln(standardFile{os.Stdin}, a...) },
	"fmt.Scanf":   func(f string, a ...any) (int, error) { return fmt.Fscanf(standardFile{os.Stdin}, f, a...) },

	"fmt.Sprint": sprint, "fmt.Sprintln": sprintln, "fmt.Sprintf": sprintf, "fmt.Errorf": errorf,
	"fmt.Fprint": fprint, "fmt.Fprintln": fprintln, "fmt.Fprintf": fprintf,
	"*log.Logger.Print": logPrint, "*log.Logger.Println": logPrintln, "*log.Logger.Printf": logPrintf,
	"encoding/json.Marshal": marshal, "encoding/json.MarshalIndent": marshalIndent, "*json.Encoder.Encode": encode,
	"reflect.DeepEqual": deepEqual,

	"log.Print":   func(a ...any) { logPrint(log.Default(), a...) },
	"log.Println": func(a ...any) { logPrintln(log.Default(), a...) },
	"log.Printf":  func(f string, a ...any) { logPrintf(log.Default(), f, a...) },

	"*os.File.Read":        func(f *os.File, p []byte) (int, error) { return standardFile{f}.Read(p) },
	"*os.File.Write":       func(f *os.File, p []byte) (int, error) { return standardFile{f}.Write(p) },
	"*os.File.WriteString": func(f *os.File, s string) (int, error) { return standardFile{f}.WriteString(s) },
	"*os.File.Close":       func(f *os.File) error { return standardFile{f}.Close() },

	"os.Args":             &[]string{"gradbook"},
	"os.Exit":             exit,
	"log.Fatal":           func(a ...any) { logPrint(log.Default(), a...); exit(1) },
	"log.Fatalln":         func(a ...any) { logPrintln(log.Default(), a...); exit(1) },
	"log.Fatalf":          func(f string, a ...any) { logPrintf(log.Default(), f, a...); exit(1) },
	"*log.Logger.Fatal":   func(l *log.Logger, a ...any) { logPrint(l, a...); exit(1) },
	"*log.Logger.Fatalln": func(l *log.Logger, a ...any) { logPrintln(l, a...); exit(1) },
	"*log.Logger.Fatalf":  func(l *log.Logger, f string, a ...any) { logPrintf(l, f, a...); exit(1) },
	"flag.Parse":          func() { _ = flag.CommandLine.Parse(nil) }, // no arguments, so no error
	"flag.NewFlagSet": func(name string, onError flag.ErrorHandling) *flag.FlagSet {
		if onError == flag.ExitOnError {
			onError = flag.PanicOnError
		}
		set := flag.NewFlagSet(name, onError)
		set.SetOutput(standardFile{os.Stderr})
		return set
	},

	"errors.As":               as,
	"encoding/json.Unmarshal": func(data []byte, v any) error { return decoded(v, json.Unmarshal(data, v)) },
	"*json.Decoder.Decode":    func(d *json.Decoder, v any) error { return decoded(v, d.Decode(v)) },

	"time.Sleep":        sleep,
	"time.AfterFunc":    func(d time.Duration, f func()) *time.Timer { Keep(f); return time.AfterFunc(d, spawned(f)) },
	"context.AfterFunc": func(c context.Context, f func()) func() bool { Keep(f); return context.AfterFunc(c, spawned(f)) },

	"*sync.WaitGroup.Go":   goInGroup,
	"*sync.WaitGroup.Add":  addToGroup,
	"*sync.WaitGroup.Done": func(wg *sync.WaitGroup) { addToGroup(wg, -1) },
	"*sync.WaitGroup.Wait": awaitGroup,
	"*sync.Cond.Wait":      awaitCond,
	"*sync.Cond.Signal":    signalCond,
	"*sync.Cond.Broadcast": broadcastCond,

	"*sync.Mutex.Lock":       func(m *sync.Mutex) { mutexMode.lock(unsafe.Pointer(m)) },
	"*sync.Mutex.TryLock":    func(m *sync.Mutex) bool { return mutexMode.tryLock(unsafe.Pointer(m)) },
	"*sync.Mutex.Unlock":     func(m *sync.Mutex) { mutexMode.unlock(unsafe.Pointer(m)) },
	"*sync.RWMutex.Lock":     func(m *sync.RWMutex) { writeMode.lock(unsafe.Pointer(m)) },
	"*sync.RWMutex.TryLock":  func(m *sync.RWMutex) bool { return writeMode.tryLock(unsafe.Pointer(m)) },
	"*sync.RWMutex.Unlock":   func(m *sync.RWMutex) { writeMode.unlock(unsafe.Pointer(m)) },
	"*sync.RWMutex.RLock":    func(m *sync.RWMutex) { readMode.lock(unsafe.Pointer(m)) },
	"*sync.RWMutex.TryRLock": func(m *sync.RWMutex) bool { return readMode.tryLock(unsafe.Pointer(m)) },
	"*sync.RWMutex.RUnlock":  func(m *sync.RWMutex) { readMode.unlock(unsafe.Pointer(m)) },
	"*sync.rlocker.Lock":     func(m *sync.RWMutex) { readMode.lock(unsafe.Pointer(m)) },
	"*sync.rlocker.Unlock":   func(m *sync.RWMutex) { readMode.unlock(unsafe.Pointer(m)) },
}

// refused are the compiled symbols that would give a cell a wrong answer, with
// the reason.
var refused = map[string]string{
	"runtime.Breakpoint": "it would end the kernel",
	"runtime.Caller":     "it would describe the interpreter, not the cell",
	"runtime.Callers":    "it would describe the interpreter, not the cell",
	"runtime.FuncForPC":  "it would describe the interpreter, not the cell",
}

func exit(status int) { currentStack().exit(ExitError(status)) }

// fits returns an error unless a compiled value can be used under a static type.
func fits(compiled, static reflect.Type, name string) error {
	if !forge.SameLayout(compiled, static) {
		return fmt.Errorf("%s cannot be used in a cell: the interpreter cannot pass its type, %s", name, compiled)
	}
	return nil
}

// Compiled returns a compiled function, or the address of a compiled variable, as
// a value of its static type. The name is the import path, a dot and the symbol.
func Compiled(name string, v reflect.Value, static reflect.Type) (reflect.Value, error) {
	if reason, ok := refused[name]; ok {
		return reflect.Value{}, fmt.Errorf("%s cannot be used in a cell: %s", name, reason)
	}
	if substitute, ok := substitutes[name]; ok {
		v = reflect.ValueOf(substitute)
	} else if substitute, ok := containers[name]; ok {
		v = reflect.ValueOf(substitute)
	} else if waiting[name] {
		v = detached(v)
	}
	if err := fits(v.Type(), static, name); err != nil {
		return reflect.Value{}, err
	}
	return retype(v, static), nil
}

// CompiledMethod is Compiled for a method, whose receiver is the first parameter.
func CompiledMethod(receiver reflect.Type, name string, static reflect.Type) (reflect.Value, error) {
	m, ok := receiver.MethodByName(name)
	if !ok {
		return reflect.Value{}, fmt.Errorf("the method %s of %s cannot be used in a cell", name, receiver)
	}
	return Compiled(receiver.String()+"."+name, keeping(receiver, m.Func), static)
}
