package kernel_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/go-zeromq/zmq4"
	"github.com/google/go-cmp/cmp"

	"github.com/gradbook/gradbook/kernel"
	"github.com/gradbook/gradbook/kernel/kerneltest"
	"github.com/gradbook/gradbook/kernel/wire"
)

type object = kerneltest.Object

// serve runs a kernel until the test ends. The channel closes when it has stopped.
func serve(t *testing.T, c wire.Connection, e kernel.Executor) <-chan struct{} {
	t.Helper()
	s, err := kernel.Listen(c, "v1.2.3", io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		s.Serve(t.Context(), e)
	}()
	t.Cleanup(func() { <-stopped })
	return stopped
}

func start(t *testing.T, e kernel.Executor) *kerneltest.Client {
	t.Helper()
	c := kerneltest.NewConnection(t)
	serve(t, c, e)
	return kerneltest.Dial(t, c)
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%.2000s", what, diff)
	}
}

// equalJSON compares with the exact JSON, so that it tells null from empty.
func equalJSON(t *testing.T, got any, want string) {
	t.Helper()
	var parsed any
	if err := json.Unmarshal([]byte(want), &parsed); err != nil {
		t.Fatal(err)
	}
	equal(t, "content", got, parsed)
}

func TestExecute(t *testing.T) {
	c := start(t, &kerneltest.Script{})
	r := c.Execute("print a\nprint b\nwarn c\nshow d1 x\nresult 7")
	equal(t, "streams", r.Stdout+"|"+r.Stderr, "a\nb\n|c\n")
	equal(t, "shown", r.Shown, "display_data text/plain\nx\nexecute_result text/plain\n7\n")
	equal(t, "first messages", r.Types[:2], []string{"status", "execute_input"})
	equalJSON(t, r.Reply, `{"status":"ok","execution_count":1,"payload":[],"user_expressions":{}}`)

	r = c.Execute("fail why")
	equal(t, "messages", r.Types, []string{"status", "execute_input", "error", "status"})
	equalJSON(t, r.Reply, `{"status":"error","execution_count":2,"ename":"panic","evalue":"why","traceback":["panic: why"]}`)

	r = c.Finish(c.Start("whoami", object{"cellId": "abc"}), kerneltest.Patience)
	equal(t, "cell", r.Stdout, "3 abc\n")
}

func TestSilentAndUncountedCells(t *testing.T) {
	c := start(t, &kerneltest.Script{})
	for _, code := range []string{"print a\nshow d x\nresult 1", "fail why"} {
		r := c.Finish(c.Start(code, object{"silent": true}), kerneltest.Patience)
		equal(t, "messages", r.Types, []string{"status", "status"})
	}
	r := c.Finish(c.Start("print a", object{"store_history": false, "user_expressions": object{"x": "result 2", "y": "fail no"}}), kerneltest.Patience)
	equal(t, "stdout", r.Stdout, "a\n")
	equalJSON(t, r.Reply, `{"status":"ok","execution_count":0,"payload":[],"user_expressions":{
		"x":{"status":"ok","data":{"text/plain":"2"},"metadata":{}},
		"y":{"status":"error","ename":"panic","evalue":"no","traceback":["panic: no"]}}}`)
	equalJSON(t, c.Shell.Ask("history_request", object{"hist_access_type": "tail"}), `{"status":"ok","history":[]}`)
}

func TestFailureAbortsQueuedCells(t *testing.T) {
	c := start(t, &kerneltest.Script{})
	first := c.Start("wait", object{"stop_on_error": true})
	second := c.Start("print no", nil)
	info := c.Shell.Post("kernel_info_request", nil, object{})
	time.Sleep(100 * time.Millisecond)
	c.IOPub.NextFor(first) // busy
	c.Interrupt()
	equal(t, "first", c.Finish(first, kerneltest.Patience).Reply["ename"], "interrupt")
	r := c.Finish(second, kerneltest.Patience)
	equal(t, "second", r.Reply["status"], "aborted")
	equal(t, "its messages", r.Types, []string{"status", "status"})
	equal(t, "other requests", kerneltest.Content(c.Shell.NextFor(info))["status"], "ok")
	equal(t, "a cell sent after the reply", c.Execute("print yes").Stdout, "yes\n")
}

func TestControlAndHeartbeatAnswerWhileACellRuns(t *testing.T) {
	conn := kerneltest.NewConnection(t)
	serve(t, conn, &kerneltest.Script{})
	c := kerneltest.Dial(t, conn)
	equal(t, "an interrupt with no cell", c.Control.Ask("interrupt_request", object{})["status"], "ok")
	equal(t, "the next cell", c.Execute("print a").Reply["status"], "ok")

	cell := c.Start("wait", nil)
	c.IOPub.NextFor(cell)
	info := c.Control.Ask("kernel_info_request", object{})
	equal(t, "versions", []any{info["protocol_version"], info["implementation_version"]}, []any{"5.5", "v1.2.3"})
	heart := kerneltest.Connect(t, conn.Address(conn.HeartbeatPort), zmq4.Req, "")
	heart.Send([][]byte{{}, []byte("ping")})
	echo, err := heart.Receive()
	if err != nil || string(echo[1]) != "ping" {
		t.Errorf("the heartbeat returned %q, %v", echo, err)
	}
	c.Interrupt()
	equal(t, "the cell", c.Finish(cell, kerneltest.Patience).Reply["ename"], "interrupt")
}

func TestShutdownStopsTheCellAndClosesTheExecutor(t *testing.T) {
	conn, script := kerneltest.NewConnection(t), &kerneltest.Script{}
	stopped := serve(t, conn, script)
	c := kerneltest.Dial(t, conn)
	cell := c.Start("print last\nwait", nil)
	c.IOPub.NextFor(cell)
	equalJSON(t, c.Control.Ask("shutdown_request", object{"restart": true}), `{"status":"ok","restart":true}`)
	<-stopped
	equal(t, "output", c.Finish(cell, kerneltest.Patience).Stdout, "last\n")
	equal(t, "calls of Settle and Close", []int32{script.Settled.Load(), script.Closed.Load()}, []int32{1, 1})

	serve(t, conn, script) // a restart binds the same ports
	equal(t, "count", kerneltest.Dial(t, conn).Execute("print a").Reply["execution_count"], 1.0)
}

func TestIPCReplacesStaleFilesAndLeavesNone(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Jupyter has no ipc transport on Windows")
	}
	t.Chdir(t.TempDir()) // socket paths are short
	conn := wire.Connection{Transport: "ipc", IP: "k", ShellPort: 1, ControlPort: 2, StdinPort: 3, IOPubPort: 4, HeartbeatPort: 5}
	stale, err := net.ListenUnix("unix", &net.UnixAddr{Name: "k-1"})
	if err != nil {
		t.Fatal(err)
	}
	stale.SetUnlinkOnClose(false)
	stale.Close()
	stopped := serve(t, conn, &kerneltest.Script{})
	c := kerneltest.Dial(t, conn)
	equal(t, "output without a key", c.Execute("print a").Stdout, "a\n")
	c.Shell.Ask("shutdown_request", object{})
	<-stopped
	if left, _ := os.ReadDir("."); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestBadSignatureIsDropped(t *testing.T) {
	conn := kerneltest.NewConnection(t)
	serve(t, conn, &kerneltest.Script{})
	c := kerneltest.Dial(t, conn)
	conn.Key = "another key"
	other, err := wire.NewSession(conn)
	if err != nil {
		t.Fatal(err)
	}
	c.Shell.Send(other.Encode(other.New("execute_request", nil, object{"code": "print a"})))
	c.Shell.Send([][]byte{[]byte("not a message")})
	equal(t, "the first cell that counts", c.Execute("whoami").Stdout, "1 \n")
}

func TestBusyPortIsNamed(t *testing.T) {
	conn := kerneltest.NewConnection(t)
	taken, err := net.Listen("tcp", conn.Address(conn.ControlPort).Name)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := kernel.Listen(conn, "", io.Discard); err == nil || !strings.Contains(err.Error(), "control channel") {
		t.Errorf("Listen returned %v", err)
	}
	taken.Close()
	serve(t, conn, &kerneltest.Script{}) // the failed attempt kept no port
}

func TestRequests(t *testing.T) {
	c := start(t, &kerneltest.Script{})
	for _, code := range []string{"result 1", "print x", "result 1"} {
		c.Execute(code)
	}
	for _, test := range []struct{ kind, request, reply string }{
		{"complete", `{"code":"é😀 ab cd","cursor_pos":5}`, `{"status":"ok","matches":["ab!"],"cursor_start":3,"cursor_end":5,
			"metadata":{"_jupyter_types_experimental":[{"start":3,"end":5,"text":"ab!","type":"keyword","signature":""}]}}`},
		{"complete", `{"code":"crash","cursor_pos":2}`, `{"status":"ok","matches":[],"cursor_start":2,"cursor_end":2,"metadata":{"_jupyter_types_experimental":[]}}`},
		{"inspect", `{"code":"😀x","cursor_pos":3}`, `{"status":"ok","found":true,"data":{"text/plain":"😀x"},"metadata":{}}`},
		{"inspect", `{"code":"x","cursor_pos":-4}`, `{"status":"ok","found":false,"data":{},"metadata":{}}`},
		{"is_complete", `{"code":"for {"}`, `{"status":"incomplete","indent":"\t"}`},
		{"is_complete", `{"code":"x"}`, `{"status":"complete"}`},
		{"comm_info", `{}`, `{"status":"ok","comms":{}}`},
		{"history", `{"hist_access_type":"tail","n":2}`, `{"status":"ok","history":[[1,2,"print x"],[1,3,"result 1"]]}`},
		{"history", `{"hist_access_type":"range","start":1,"stop":2,"output":true}`, `{"status":"ok","history":[[1,1,["result 1","1"]]]}`},
		{"history", `{"hist_access_type":"range","session":-1}`, `{"status":"ok","history":[]}`},
		{"history", `{"hist_access_type":"search","pattern":"r?s*","unique":true,"n":null}`, `{"status":"ok","history":[[1,3,"result 1"]]}`},
	} {
		equalJSON(t, c.Shell.Ask(test.kind+"_request", json.RawMessage(test.request)), test.reply)
	}
	for kind, content := range map[string]string{
		"execute": `{"code":5}`, "complete": `[]`, "history": `{"hist_access_type":"all"}`, "debug": `{}`,
	} {
		equal(t, kind, c.Shell.Ask(kind+"_request", json.RawMessage(content))["status"], "error")
	}
	open := c.Shell.Post("comm_open", nil, object{"comm_id": "7", "target_name": "widgets"})
	c.IOPub.NextFor(open)
	closed := c.IOPub.NextFor(open)
	equal(t, "answer", closed.Type+string(closed.Content), `comm_close{"comm_id":"7","data":{}}`)
}

func TestInput(t *testing.T) {
	c := start(t, &kerneltest.Script{})
	equal(t, "without allow_stdin", c.Execute("ask name").Reply["evalue"], "this client takes no input")

	ask := func() (cell, question *wire.Message) {
		cell = c.Start("ask name?", object{"allow_stdin": true})
		return cell, c.Stdin.NextFor(cell)
	}
	cell, abandoned := ask()
	equalJSON(t, kerneltest.Content(abandoned), `{"prompt":"name?","password":false}`)
	c.Interrupt()
	equal(t, "interrupted", c.Finish(cell, kerneltest.Patience).Reply["status"], "error")

	cell, question := ask()
	c.Stdin.Post("input_reply", abandoned, object{"value": "late"})
	c.Stdin.Post("input_reply", question, object{"value": "Ada"})
	equal(t, "answer", c.Finish(cell, kerneltest.Patience).Stdout, "Ada\n")

	cell, _ = ask()
	c.Stdin.Post("input_reply", nil, object{"value": "\x04"})
	equal(t, "Ctrl-D", c.Finish(cell, kerneltest.Patience).Reply["evalue"], "EOF")
}

func TestFaultsOfTheExecutorReachTheUser(t *testing.T) {
	c := start(t, &kerneltest.Script{})
	equal(t, "a panic", c.Execute("crash").Reply["ename"], "internal error")
	equal(t, "the next cell", c.Execute("print a").Stdout, "a\n")

	c = start(t, kernel.Unavailable(errors.New("no such device")))
	equal(t, "a failed start", c.Execute("1").Reply["evalue"], "no such device")
}

func TestServeEndsWithItsContext(t *testing.T) {
	s, err := kernel.Listen(kerneltest.NewConnection(t), "", io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	script := &kerneltest.Script{}
	s.Serve(ctx, script)
	equal(t, "calls of Close", script.Closed.Load(), 1)
}

func TestConnectionFile(t *testing.T) {
	const ports = `"shell_port":1,"control_port":2,"stdin_port":3,"iopub_port":4,"hb_port":5`
	for text, want := range map[string]string{
		`{` + ports + `}`:                       "",
		`{"transport":"udp",` + ports + `}`:     "neither tcp nor ipc",
		`{"curve_secretkey":"x",` + ports + `}`: "CURVE",
		`{"curve_secretkey":"` + strings.Repeat("a", 40) + `","curve_publickey":"` + strings.Repeat("b", 40) + `",` + ports + `}`: "does not belong",
		`{"registration_port":"7"}`:   "",
		`{"registration_port":70000}`: "not a port",
		`{"shell_port":1}`:            "must give",
		`hello`:                       "not a Jupyter connection file",
	} {
		path := filepath.Join(t.TempDir(), "kernel.json")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := wire.ReadConnection(path)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
