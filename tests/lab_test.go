package tests

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/gradbook/gradbook/internal/system/tooltest"
)

// labHelpers are the words that the test uses inside the page.
const labHelpers = `
window.panel = () => jupyterapp.shell.currentWidget;
window.cells = () => panel().content.widgets.filter(c => c.model.type === "code");
window.cellWith = text => cells().find(c => c.model.sharedModel.getSource().includes(text));
window.outputs = cell => JSON.stringify(cell.model.outputs.toJSON());
window.idle = () => panel().sessionContext.session.kernel.status === "idle";
window.command = name => void jupyterapp.commands.execute(name);
window.select = cell => { panel().content.activeCellIndex = panel().content.widgets.indexOf(cell); };
window.append = code => {
	const notebook = panel().content.model.sharedModel;
	notebook.insertCell(notebook.cells.length, {cell_type: "code", source: code, metadata: {trusted: true}});
	select(cells().at(-1));
};
window.runNew = code => { append(code); command("notebook:run-cell"); };
window.finished = () => idle() && cells().at(-1).model.executionCount !== null;
0`

// openLab runs "gradbook lab" for a new user, and opens its page.
func openLab(t *testing.T) (*user, *browser) {
	script := filepath.Join(filepath.Dir(tooltest.Python(t, "jupyterlab")), "jupyter-lab")
	chromium := findChromium(t)
	u := newUser(t)
	bin := t.TempDir()
	must(0, os.Symlink(script, filepath.Join(bin, "jupyter-lab")))
	settings := filepath.Join(u.home, ".jupyter", "lab", "user-settings", "@jupyterlab", "apputils-extension")
	must(0, os.MkdirAll(settings, 0o755))
	must(0, os.WriteFile(filepath.Join(settings, "notification.jupyterlab-settings"), []byte(`{"fetchNews":"false","checkForUpdates":false}`), 0o644))
	token := rand.Text()
	u.env = append(u.env, "PATH="+bin, "JUPYTER_PREFER_ENV_PATH=0", "JUPYTER_TOKEN="+token)

	cmd := u.command(gradbook(t), "lab", "--no-browser", "--ip=127.0.0.1", "--port=0", "--LabApp.expose_app_in_browser=True", "--LabApp.extension_manager=readonly")
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	lab := u.start(cmd)
	b := openBrowser(t, chromium)
	address := regexp.MustCompile(`(http://127\.0\.0\.1:[1-9]\d*)/lab/tree/digits\.ipynb`)
	eventually(t, "JupyterLab's address", func() bool { return address.MatchString(lab.output()) })
	found := address.FindStringSubmatch(lab.output())

	b.call("Emulation.setDeviceMetricsOverride", params{"width": 1100, "height": 1060, "deviceScaleFactor": 1.5, "mobile": false}, nil)
	b.call("Page.navigate", params{"url": found[0] + "?token=" + token}, nil)
	t.Cleanup(func() {
		for _, url := range b.fetched {
			if !strings.HasPrefix(url, found[1]) && !strings.HasPrefix(url, "data:") && !strings.HasPrefix(url, "blob:") {
				t.Errorf("the page loaded %s from the network", url)
			}
		}
	})
	b.waitFor(`jupyterapp.shell.currentWidget.sessionContext.session.kernel.status === "idle"`)
	b.script(labHelpers)
	return u, b
}

func TestJupyterLab(t *testing.T) {
	u, b := openLab(t)
	lastOutput := func() string { return fmt.Sprint(b.script(`outputs(cells().at(-1))`)) }

	t.Log("the digits notebook runs, and is saved with one picture of its curve")
	b.script(`command("notebook:run-all-cells")`)
	b.waitFor(`finished() || cells().some(c => outputs(c).includes('"ename"'))`)
	all := fmt.Sprint(b.script(`cells().map(outputs).join()`))
	if !strings.Contains(strings.ToLower(all), "test accuracy") || strings.Contains(all, `"ename"`) {
		t.Fatalf("the outputs are %.3000s", all)
	}
	b.script(`jupyterapp.commands.execute("docmanager:save")`)
	if n := strings.Count(u.read("digits.ipynb"), `"image/svg+xml": `); n != 1 {
		t.Errorf("the saved notebook has %d curves", n)
	}
	u.run(0, gradbook(t), "run", "digits.ipynb", "--check")
	b.script(`window.training = cellWith("NewCurve"); select(training); panel().content.scrollToCell(training, "start").then(() => 0)`)
	b.waitFor(`training.node.querySelector(".jp-OutputArea img").naturalWidth > 0`)
	if path := os.Getenv("GRADBOOK_SCREENSHOT"); path != "" {
		b.script(`jupyterapp.shell.collapseLeft(); new Promise(done => setTimeout(done, 1000))`)
		b.script(`document.activeElement.blur(); panel().content.outerNode.scrollBy(0, cellWith("NewLinear").node.getBoundingClientRect().top - 96)`)
		b.script(`new Promise(done => setTimeout(done, 1000))`)
		b.screenshot(path)
	}

	t.Log("hovering shows a step, and a sanitised export has the curve")
	at := b.script(`(r => [r.x + r.width/2, r.y + 20])(training.node.querySelector(".gradbook-tips").getBoundingClientRect())`).([]any)
	b.call("Input.dispatchMouseEvent", params{"type": "mouseMoved", "x": at[0], "y": at[1]}, nil)
	b.waitFor(`/step \d+.*train: /s.test(getComputedStyle(document.querySelector(".gradbook-tips span:hover"), "::after").content)`)
	contains(t, fmt.Sprint(b.script(`fetch("/nbconvert/html/digits.ipynb?sanitize_html=true").then(r => r.text())`)), `data-mime-type="image/svg+xml"`)

	t.Log("the curve changes while a long run trains, until it is interrupted")
	b.script(`runNew("epochs = 1 << 30")`)
	b.waitFor(`finished()`)
	b.script(`window.pictures = new Set(); select(training); command("notebook:run-cell")`)
	b.waitFor(`!idle() && training.model.executionCount === null`)
	b.waitFor(`pictures.add(training.node.querySelector(".jp-OutputArea img").src).size >= 3`)
	b.script(`command("notebook:interrupt-kernel")`)
	b.waitFor(`idle() && outputs(training).includes('"ename":"interrupt"')`)

	t.Log("Tab completes a name")
	b.script(`append(""); command("notebook:enter-edit-mode")`)
	b.waitFor(`cells().at(-1).editor.hasFocus()`)
	b.call("Input.insertText", params{"text": "model.Forw"}, nil)
	b.press("Tab", 9)
	b.waitFor(`cellWith("model.Forward") && cells().at(-1).model.sharedModel.getSource() === "model.Forward" || document.querySelector(".jp-Completer-item")?.textContent.includes("Forward")`)
	b.press("Escape", 27)

	t.Log("heavy output passes the server's rate limit")
	b.script(`runNew('for range 3300 { fmt.Print(strings.Repeat("x", 999), "\\r") }\nfmt.Println("the end")')`)
	b.waitFor(`finished()`)
	if text := lastOutput(); !strings.Contains(text, "the end") || strings.Contains(text, "rate exceeded") {
		t.Errorf("the output is %.3000s", text)
	}

	debugInLab(t, b)

	t.Log("a restart forgets the model")
	b.script(`panel().sessionContext.restartKernel()`)
	b.waitFor(`idle()`)
	b.script(`runNew("model")`)
	b.waitFor(`finished()`)
	contains(t, lastOutput(), "undefined: model")
}

// debugInLab uses the debugger with the mouse, as far as that goes.
func debugInLab(t *testing.T, b *browser) {
	click := func(element string) {
		b.waitFor(element)
		at := b.script(`(e => { e.scrollIntoView({block: "center"}); const r = e.getBoundingClientRect(); return [r.x + r.width/2, r.y + r.height/2] })(` + element + `)`).([]any)
		for _, kind := range []string{"mouseMoved", "mousePressed", "mouseReleased"} {
			b.call("Input.dispatchMouseEvent", params{"type": kind, "x": at[0], "y": at[1], "button": "left", "clickCount": 1}, nil)
		}
	}
	shows := func(selector, text string) {
		b.waitFor(fmt.Sprintf(`document.querySelector(%q).textContent.includes(%q)`, selector, text))
	}

	t.Log("the debugger stops in a function of an earlier cell, and shows a tensor's shape")
	b.script(`runNew("func héad(t *tensor.Tensor) *tensor.Tensor {\n\trows := t.Slice(0, 0, 5)\n\treturn rows\n}")`)
	b.waitFor(`finished()`)
	b.script(`window.declaring = cells().at(-1); 0`)
	click(`panel().toolbar.node.querySelector(".jp-DebuggerBugButton")`)
	shows(".jp-DebuggerVariables-body", "logits")
	b.waitFor(`declaring.node.querySelector(".cm-breakpoint-gutter")`)
	click(`declaring.node.querySelectorAll(".cm-breakpoint-gutter .cm-gutterElement")[3]`)
	b.waitFor(`document.querySelector(".jp-DebuggerBreakpoint")`)
	b.script(`runNew('fmt.Println("rows", héad(x).Dim(0))')`)
	shows(".jp-DebuggerCallstack-body", "héad")
	shows(".jp-DebuggerVariables-body", "float32 [5 64] on cpu")
	b.waitFor(`declaring.node.querySelector(".jp-DebuggerEditor-highlight").textContent.includes("return rows")`)
	b.script(`void jupyterapp.commands.execute("debugger:render-mime-variable", {name: "rows"})`)
	shows(".jp-DebuggerRichVariable", "float32 [5 64] on cpu")
	b.script(`window.shut = name => [...jupyterapp.shell.widgets("main")].find(w => w.hasClass(name)).dispose(); shut("jp-DebuggerRichVariable")`)
	b.script(`command("debugger:evaluate")`)
	b.waitFor(`document.activeElement.closest(".jp-DebugConsole .cm-editor")`)
	b.call("Input.insertText", params{"text": "rows.Len() + 1"}, nil)
	b.script(`command("debugger:run-in-console")`)
	shows(".jp-DebugConsole", "321")
	b.script(`shut("jp-DebugConsole"); command("debugger:continue")`)
	b.waitFor(`finished() && outputs(cells().at(-1)).includes("rows 5")`)
	click(`panel().toolbar.node.querySelector(".jp-DebuggerBugButton")`)
	b.waitFor(`!declaring.node.querySelector(".cm-breakpoint-gutter")`)
}
