package interp

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/kernel"
)

func TestAPanicOnAGoroutineFailsItsCell(t *testing.T) {
	n := open(t)
	n.do("kept := 1\nfunc load() { panic(\"bad image\") }")
	for _, code := range []string{
		"go load(); select {}",
		"go load(); for {}",
		"go load()\n!sleep 100",
		"time.AfterFunc(0, load); time.Sleep(time.Hour)",
		"var wg sync.WaitGroup; wg.Go(load); wg.Wait()",
		"var wg sync.WaitGroup; wg.Add(1); go func() { load(); wg.Done() }(); wg.Wait()",
		"rows := make(chan int); go func() { defer time.Sleep(20 * time.Millisecond); defer close(rows); load() }(); for range rows {}",
	} {
		n.fails(code, "in a goroutine: panic: bad image", "cell 1, line 2, in load")
	}
	n.fails("go log.Fatal(\"last words\"); select {}", "last words", "status 1")
	n.fails("var wg sync.WaitGroup; wg.Go(wg.Done); select {}", "negative WaitGroup counter")
	n.do("rows := make(chan int); go func() { defer func() { recover() }(); defer close(rows); load() }(); for range rows {}")
	n.do("var wg sync.WaitGroup; wg.Go(runtime.Goexit); wg.Wait()")
	n.gives("kept", "1")
}

// lateSink is the sink of a headless run.
type lateSink struct {
	transcript
	failures chan *kernel.Failure
}

func (s *lateSink) FailLate(f *kernel.Failure) { s.failures <- f }

func TestAPanicAfterItsCellReachesTheSink(t *testing.T) {
	n := open(t)
	sink := &lateSink{failures: make(chan *kernel.Failure, 1)}
	n.Execute(t.Context(), kernel.Cell{Code: "gate := make(chan int)\ngo func() { <-gate; panic(\"late\") }()"}, sink)
	n.do("close(gate)")
	if f := <-sink.failures; f.Message != "late" {
		t.Errorf("the failure is %+v", f)
	}
}

// stoppingSink presses Stop at a prompt.
type stoppingSink struct {
	transcript
	stop func()
}

func (s *stoppingSink) Input(string) (string, error) {
	s.stop()
	return "", errors.New("the cell ended before the input came")
}

func TestStopAtAPromptEndsTheCell(t *testing.T) {
	n := open(t)
	n.do("name, after := \"before\", 0")
	for _, read := range []string{"fmt.Scanln(&name)", "name, _ = bufio.NewReader(os.Stdin).ReadString('\\n')", "s := bufio.NewScanner(os.Stdin); s.Scan()", "io.ReadAll(os.Stdin)"} {
		ctx, cancel := context.WithCancel(t.Context())
		outcome := n.Execute(ctx, kernel.Cell{Code: "func() { " + read + "; after++ }()"}, &stoppingSink{stop: cancel})
		if outcome.Failure == nil || outcome.Failure.Name != "interrupt" {
			t.Errorf("%s ended with %+v", read, outcome.Failure)
		}
	}
	n.gives("fmt.Println(name, after)", "before 0")
}

func TestAnInterruptedCompilationChangesNothing(t *testing.T) {
	n := open(t)
	n.do("func f() int { return 1 }")
	var code strings.Builder
	for i := range 8000 {
		fmt.Fprintf(&code, "func g%d(x int) int { for i := range x { x += i }; return x }\n", i)
	}
	n.interrupt = 5e6
	n.fails(code.String()+"func f() int { return 2 }", "interrupt")
	n.gives("f()", "1")
}

func TestEveryMisuseOfALockIsAPanic(t *testing.T) {
	n := open(t)
	n.do("type guarded struct{ n int; sync.RWMutex }\ntype outer struct{ sync.Locker }")
	for _, code := range []string{
		"mu.Unlock()", "rw.Unlock()", "rw.RUnlock()", "rw.Lock(); rw.RUnlock()", "rw.RLock(); rw.Unlock()", "rw.RLock(); rw.RUnlock(); rw.RUnlock()",
		"rw.RLocker().Unlock()", "rw.Lock(); rw.RLocker().Unlock()", "sync.Locker(&mu).Unlock()", "outer{&mu}.Unlock()", "sync.Locker(outer{rw.RLocker()}).Unlock()",
		"new(guarded).RUnlock()", "sync.Locker(new(guarded)).Unlock()", "f := mu.Unlock; f()", "(*sync.Mutex).Unlock(&mu)", "sync.OnceFunc(mu.Unlock)()",
		"defer mu.Unlock()", "go mu.Unlock(); select {}", "mu.Lock(); mu = sync.Mutex{}; mu.Unlock()",
		"sync.NewCond(&mu).Wait()", "sync.NewCond(rw.RLocker()).Wait()", "rw.RLock(); sync.NewCond(&rw).Wait()", "sync.NewCond(new(guarded)).Wait()",
		"mu.Lock(); for range 4 { go mu.Unlock() }; select {}",
	} {
		n.fails("var mu sync.Mutex; var rw sync.RWMutex\n"+code, "unlock of unlocked")
	}
}

func TestLocksStillExclude(t *testing.T) {
	open(t).gives(`var mu sync.Mutex; var rw sync.RWMutex; var wg sync.WaitGroup
a, b, torn, turn, cond := 0, 0, atomic.Int32{}, 0, sync.NewCond(&mu)
for i := range 4 {
	wg.Go(func() {
		for range 200 {
			rw.Lock(); a++; runtime.Gosched(); b++; rw.Unlock()
			rw.RLock(); if a != b { torn.Add(1) }; rw.RUnlock()
			mu.Lock(); for turn%4 != i { cond.Wait() }; turn++; cond.Broadcast(); mu.Unlock()
		}
	})
}
wg.Wait()
fmt.Println(a, b, torn.Load(), turn)`, "800 800 0 800")
}

func TestAGoroutineUnlocksTheLockThatItTookBeforeARerun(t *testing.T) {
	n := open(t)
	n.do("type counter struct{ n int; mu sync.RWMutex }\ngate := make(chan int)")
	const declare = "var mu sync.Mutex\nc := &counter{}"
	n.do(declare)
	first, _ := n.run("go func() { mu.Lock(); c.mu.RLock(); gate <- 1; <-gate; c.mu.RUnlock(); mu.Unlock(); println(\"freed\") }()\n<-gate;")
	n.do(declare)
	n.do("mu.Lock()\ngate <- 1")
	eventually(t, first, "freed")
	n.gives("fmt.Println(mu.TryLock(), c.mu.TryLock())", "false true")
}

func TestAnInterruptedWaitHoldsNoTensor(t *testing.T) {
	n := open(t)
	n.do(`var wg sync.WaitGroup; var mu, other sync.Mutex; var rw sync.RWMutex
wg.Add(1); mu.Lock(); rw.Lock()
r, _ := io.Pipe()
server := must(net.Listen("tcp", "127.0.0.1:0"))
func step(t *tensor.Tensor, wait func()) { u := t.Add(1); println(); wait(); u.Add(t).Sum().Item() }`)
	for _, wait := range []string{
		"wg.Wait()", "mu.Lock()", "rw.RLock()", "other.Lock(); defer other.Unlock(); sync.NewCond(&other).Wait()", "_, _ = io.ReadAll(r)", "_, _ = server.Accept()",
	} {
		n.do("big := tensor.Ones(1 << 10)")
		n.interruptAtOutput = true
		n.fails("step(big, func() { "+wait+" })", "interrupt")
		n.do("%drop big")
		n.gives("tensor.Memory().Live", "0")
	}
	n.gives("server.Close()\nr.Close()\nmu.Unlock()\nfmt.Println(mu.TryLock(), other.TryLock())", "true true")
}

func TestAMapCanBeShownWhileAGoroutineWritesIt(t *testing.T) {
	n := open(t)
	n.do(`var mu sync.Mutex
type loss int
func (l loss) String() string { mu.Lock(); defer mu.Unlock(); return fmt.Sprint(len(losses) > 0, losses[0] == 0) }
type run struct{ Losses map[int]loss }
losses, plain := map[int]loss{}, map[int]int{}
go func() { for i := 0; ; i++ { mu.Lock(); losses[i%20] = 0; mu.Unlock(); plain[i%500] = i; delete(plain, (i+250)%500) } }()`)
	for range 10 {
		n.mentions("plain", "map[")
		n.mentions("&run{losses}", "map[")
	}
	n.do(`for range 100 {
	_ = fmt.Sprint(plain, losses) + fmt.Sprintf("%v", []any{plain}) + fmt.Errorf("%v", &run{losses}).Error()
	fmt.Fprintln(io.Discard, plain); log.New(new(bytes.Buffer), "", 0).Print(plain)
	json.Marshal(plain); json.NewEncoder(io.Discard).Encode(plain); reflect.DeepEqual([]any{plain}, []any{maps.Clone(plain)})
}`)
	n.gives("e := json.NewEncoder(os.Stdout)\ne.SetIndent(\"\", \" \")\ne.Encode(map[string]string{\"a\": \"<\"})", "{\n \"a\": \"\\u003c\"\n}")
}

func TestCompiledContainersKeepTensors(t *testing.T) {
	n := open(t)
	n.do(`type T = *tensor.Tensor
var ( m sync.Map; v atomic.Value; p atomic.Pointer[tensor.Tensor]; q atomic.Pointer[[]T]; l list.List; slot T )
one := func() T { return tensor.Ones() }
once := sync.OnceValue(one)
load := func() T { t, _ := m.Load(0); return t.(T) }`)
	for store, read := range map[string]string{
		"m.Store(0, one())": "load()", "m.Clear(); m.LoadOrStore(0, one())": "load()", "m.Swap(0, one())": "load()",
		"v.Store(one())": "v.Load().(T)", "v.Swap(one())": "v.Load().(T)",
		"p.Store(one())": "p.Load()", "p.CompareAndSwap(p.Load(), one())": "p.Load()", "q.Swap(&[]T{one()})": "(*q.Load())[0]",
		"l.PushBack(one())": "l.Back().Value.(T)", "once()": "once()", "reflect.ValueOf(&slot).Elem().Set(reflect.ValueOf(one()))": "slot",
	} {
		n.gives("tensor.Scope(func() { "+store+" })\n"+read+".Item()", "1")
	}
}
