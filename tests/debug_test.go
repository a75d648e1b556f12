package tests

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/gradbook/gradbook/kernel/kerneltest"
)

func TestDebugProtocol(t *testing.T) {
	client, _ := newUser(t).startKernel(gradbook(t))
	ask := func(command string, arguments params) string {
		request := params{"type": "request", "seq": 7, "command": command, "arguments": arguments}
		return string(must(json.Marshal(client.Control.Ask("debug_request", request))))
	}
	stopped := func() {
		for m := client.IOPub.Next(); kerneltest.Content(m)["event"] != "stopped"; {
			m = client.IOPub.Next()
		}
	}
	contains(t, fmt.Sprint(client.Shell.Ask("kernel_info_request", params{})), "debugger:true", "supported_features:[debugger]")
	contains(t, ask("debugInfo", nil), `"isStarted":false`, `"hashMethod":"Murmur2"`, `"request_seq":7`, `"stoppedThreads":[]`)
	contains(t, ask("initialize", params{"clientID": "test"}), `"filter":"panic"`)
	ask("attach", params{})

	// The number is what ipykernel's murmur2_x86 gives.
	const code, path = "x := tensor.Eye(2)\n\nfmt.Print(\"é\", x.Dim(0))", "/gradbook/ipykernel_cell/3278300486.go"
	contains(t, ask("dumpCell", params{"code": code}), path)
	source := params{"path": path}
	contains(t, ask("setBreakpoints", params{"source": source, "breakpoints": []params{{"line": 2}, {"line": 9}}}), `"line":3`, `"verified":false`)
	contains(t, ask("next", params{"threadId": 1}), `"success":false`, "not paused")

	cell := client.Start(code, nil)
	stopped()
	contains(t, ask("debugInfo", nil), `"stoppedThreads":[1]`, `"breakpoints":[{"line":3}]`)
	contains(t, ask("stackTrace", params{"threadId": 1}), `"id":1`, `"line":3`, path)
	contains(t, ask("source", params{"source": source}), "tensor.Eye")
	contains(t, ask("scopes", params{"frameId": 1}), `"name":"Locals"`, `"variablesReference":1`)
	contains(t, ask("variables", params{"variablesReference": 1}), `"type":"*tensor.Tensor"`, `"value":"float32 [2 2] on cpu"`)
	contains(t, ask("richInspectVariables", params{"variableName": "x", "frameId": 1}), "text/html")
	contains(t, ask("evaluate", params{"expression": "x = tensor.Eye(5); x.Len()", "frameId": 1}), `"result":"25"`)
	for want, reply := range map[string]string{
		"undefined: y":        ask("evaluate", params{"expression": "y", "frameId": 1}),
		"the frame id 9":      ask("evaluate", params{"expression": "x", "frameId": 9}),
		"the reference 99":    ask("variables", params{"variablesReference": 99}),
		"no cell has":         ask("source", params{"source": params{"path": "other.go"}}),
		"does not support":    ask("stepBack", params{}),
		"is not supported":    ask("nonsense", nil),
		"cannot unmarshal":    ask("scopes", params{"frameId": "one"}),
		"takes no condition:": ask("setBreakpoints", params{"source": source, "breakpoints": []params{{"line": 1, "condition": "true"}}}),
	} {
		contains(t, reply, `"success":false`, want)
	}

	// An interrupt ends an evaluation, and spares the paused cell.
	u := newUser(t)
	endless := fmt.Sprintf("os.WriteFile(%q, nil, 0o644); for {}", u.path("begun"))
	request := client.Control.Post("debug_request", nil, params{"type": "request", "command": "evaluate", "arguments": params{"expression": endless}})
	eventually(t, "the evaluation", func() bool { _, err := os.Stat(u.path("begun")); return err == nil })
	client.Interrupt()
	contains(t, fmt.Sprint(kerneltest.Content(client.Control.NextFor(request))), "interrupted")

	ask("continue", params{"threadId": 1})
	contains(t, client.Finish(cell, kerneltest.Patience).Stdout, "é5")
	contains(t, ask("inspectVariables", nil), "float32 [5 5] on cpu")

	// Switching the debugger off lets a paused cell go on.
	cell = client.Start(code, nil)
	stopped()
	ask("disconnect", params{})
	contains(t, client.Finish(cell, kerneltest.Patience).Stdout, "é2")
	contains(t, ask("debugInfo", nil), `"isStarted":false`, `"breakpoints":[]`)
}
