package tests

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/gradbook/gradbook/internal/system/tooltest"
)

// A browser is one page of a headless Chromium, driven over the DevTools protocol
// through a pair of pipes.
type browser struct {
	t        *testing.T
	to, from *os.File
	replies  *bufio.Reader
	session  string
	calls    int
	fetched  []string // the address of every request that the page has made
}

func findChromium(t *testing.T) string {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot pass Chromium its pipes")
	}
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	tooltest.Lacks(t, "chromium on PATH")
	return ""
}

func openBrowser(t *testing.T, chromium string) *browser {
	u := newUser(t)
	u.env = append(u.env, "PATH="+os.Getenv("PATH"))
	cmd := u.command(chromium, "--headless", "--remote-debugging-pipe", "--user-data-dir="+u.dir,
		"--disable-gpu", "--disable-quic", "--no-first-run", "--disable-dev-shm-usage",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--hide-scrollbars", "--log-level=3")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox") // it does not start as root otherwise
	}
	commands, to, err := os.Pipe()
	must(0, err)
	from, replies, err := os.Pipe()
	must(0, err)
	cmd.ExtraFiles = []*os.File{commands, replies}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	u.start(cmd)
	commands.Close()
	replies.Close()
	t.Cleanup(func() { to.Close(); from.Close() })

	b := &browser{t: t, to: to, from: from, replies: bufio.NewReader(from)}
	var target struct{ TargetID, SessionID string }
	b.call("Target.createTarget", params{"url": "about:blank"}, &target)
	b.call("Target.attachToTarget", params{"targetId": target.TargetID, "flatten": true}, &target)
	b.session = target.SessionID
	b.call("Network.enable", nil, nil)
	b.call("Emulation.setFocusEmulationEnabled", params{"enabled": true}, nil)
	return b
}

type params = map[string]any

func (b *browser) call(method string, p params, result any) {
	b.t.Helper()
	if err := b.try(method, p, result); err != nil {
		b.t.Fatal(err)
	}
}

func (b *browser) try(method string, p params, result any) error {
	b.t.Helper()
	b.calls++
	request := params{"id": b.calls, "method": method}
	if p != nil {
		request["params"] = p
	}
	if b.session != "" {
		request["sessionId"] = b.session
	}
	must(b.to.Write(append(must(json.Marshal(request)), 0)))
	must(0, b.from.SetReadDeadline(time.Now().Add(2*time.Minute)))
	for {
		text, err := b.replies.ReadBytes(0)
		if err != nil {
			b.t.Fatalf("%s: %v", method, err)
		}
		var m struct {
			ID            int
			Method        string
			Result, Error json.RawMessage
			Params        struct{ Request struct{ URL string } }
		}
		must(0, json.Unmarshal(text[:len(text)-1], &m))
		switch {
		case m.Method == "Network.requestWillBeSent":
			b.fetched = append(b.fetched, m.Params.Request.URL)
		case m.ID != b.calls:
		case m.Error != nil:
			return fmt.Errorf("%s: %s", method, m.Error)
		case result == nil:
			return nil
		default:
			return json.Unmarshal(m.Result, result)
		}
	}
}

// tryScript evaluates JavaScript, and waits if that gives a promise.
func (b *browser) tryScript(script string) (any, error) {
	b.t.Helper()
	var answer struct {
		Result           struct{ Value any }
		ExceptionDetails json.RawMessage
	}
	err := b.try("Runtime.evaluate", params{"expression": script, "awaitPromise": true, "returnByValue": true}, &answer)
	if answer.ExceptionDetails != nil {
		err = fmt.Errorf("%s: %s", script, answer.ExceptionDetails)
	}
	return answer.Result.Value, err
}

func (b *browser) script(script string) any {
	b.t.Helper()
	value, err := b.tryScript(script)
	if err != nil {
		b.t.Fatal(err)
	}
	return value
}

// waitFor waits until an expression is true. While a page loads, it may throw.
func (b *browser) waitFor(condition string) {
	b.t.Helper()
	eventually(b.t, condition, func() bool {
		value, _ := b.tryScript("Boolean(" + condition + ")")
		return value == true
	})
}

func (b *browser) press(key string, code int) {
	b.t.Helper()
	for _, kind := range []string{"rawKeyDown", "keyUp"} {
		b.call("Input.dispatchKeyEvent", params{"type": kind, "key": key, "code": key, "windowsVirtualKeyCode": code}, nil)
	}
}

func (b *browser) screenshot(path string) {
	b.t.Helper()
	var picture struct{ Data []byte }
	b.call("Page.captureScreenshot", nil, &picture)
	must(0, os.WriteFile(path, picture.Data, 0o644))
}
