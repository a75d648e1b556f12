package kernel

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/google/go-dap"

	"github.com/gradbook/gradbook/internal/task"
)

// debugging is the server's side of the Debug Adapter Protocol, which Jupyter carries in
// debug_request, debug_reply and debug_event.
type debugging struct {
	Debugger
	sent       atomic.Int64
	evaluating atomic.Pointer[context.CancelFunc]

	// These belong to the goroutine that answers.
	started     bool
	client      string
	cells       map[string]string // the code of each path
	breakpoints map[string][]dap.SourceBreakpoint
}

// A jupyterRequest is one of the requests that Jupyter adds to the protocol.
type jupyterRequest struct {
	dap.Request
	Arguments struct {
		Code         string `json:"code"`
		VariableName string `json:"variableName"`
		FrameID      int    `json:"frameId"`
	} `json:"arguments"`
}

var debugCodec = sync.OnceValue(func() *dap.Codec {
	codec := dap.NewCodec()
	for _, command := range []string{"debugInfo", "dumpCell", "inspectVariables", "richInspectVariables"} {
		_ = codec.RegisterRequest(command, func() dap.Message { return new(jupyterRequest) }, nil) // each is new to it
	}
	return codec
})

const jupyterLab = "jupyterlab"

func (s *Server) debugRequest(r request) (object, error) {
	var q dap.Request
	if err := r.parse(&q); err != nil {
		return nil, err
	}
	body, err := s.debugBody(r)
	if body == nil {
		body = object{}
	}
	reply := object{"type": "response", "seq": s.debug.sent.Add(1), "request_seq": q.Seq, "command": q.Command, "success": err == nil, "body": body}
	if err != nil {
		reply["message"], reply["body"] = err.Error(), object{}
	}
	return reply, nil
}

func (s *Server) debugEvent(m dap.EventMessage) {
	e := m.GetEvent()
	e.Type, e.Seq = "event", int(s.debug.sent.Add(1))
	s.publish("debug_event", nil, m)
}

func (s *Server) debugBody(r request) (body any, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			body, err = nil, fmt.Errorf("the debugger failed, through a fault of gradbook's own: %v", cause)
		}
	}()
	d := &s.debug
	m, err := debugCodec().DecodeMessage(r.Content)
	if err != nil {
		return nil, err
	}
	if d.Debugger == nil {
		return nil, errors.New("this kernel has no debugger")
	}
	if d.cells == nil {
		d.cells, d.breakpoints = map[string]string{}, map[string][]dap.SourceBreakpoint{}
	}
	switch q := m.(type) {
	case *dap.InitializeRequest:
		d.started, d.client = true, q.Arguments.ClientID
		d.Attach(s.debugEvent)
		return dap.Capabilities{
			SupportsConfigurationDoneRequest: true, SupportsEvaluateForHovers: true,
			ExceptionBreakpointFilters: []dap.ExceptionBreakpointsFilter{
				{Filter: "panic", Label: "Panics", Description: "Stop where a panic or an error leaves a function or the cell"},
			},
		}, nil
	case *dap.AttachRequest:
		s.debugEvent(&dap.InitializedEvent{Event: dap.Event{Event: "initialized"}})
	case *dap.ConfigurationDoneRequest:
	case *dap.DisconnectRequest:
		d.started, d.cells = false, nil
		d.Detach()
		s.debugEvent(&dap.TerminatedEvent{Event: dap.Event{Event: "terminated"}})
	case *dap.SetBreakpointsRequest:
		return d.setBreakpoints(q.Arguments)
	case *dap.SetExceptionBreakpointsRequest:
		d.StopOnPanic(len(q.Arguments.Filters) > 0)
	case *dap.PauseRequest:
		return nil, d.Pause()
	case *dap.ContinueRequest:
		return dap.ContinueResponseBody{AllThreadsContinued: true}, d.Resume(Continue)
	case *dap.NextRequest:
		return nil, d.Resume(StepOver)
	case *dap.StepInRequest:
		return nil, d.Resume(StepIn)
	case *dap.StepOutRequest:
		return nil, d.Resume(StepOut)
	case *dap.ThreadsRequest:
		return dap.ThreadsResponseBody{Threads: d.Threads()}, nil
	case *dap.StackTraceRequest:
		return d.stackTrace(q.Arguments)
	case *dap.ScopesRequest:
		return dap.ScopesResponseBody{Scopes: d.Scopes(q.Arguments.FrameId)}, nil
	case *dap.VariablesRequest:
		return d.variables(d.Variables(s.life, q.Arguments.VariablesReference))
	case *dap.SourceRequest:
		if source := q.Arguments.Source; source != nil && d.cells[source.Path] != "" {
			return dap.SourceResponseBody{Content: d.cells[source.Path], MimeType: "text/x-go"}, nil
		}
		return nil, errors.New("no cell has that path")
	case *dap.EvaluateRequest:
		return d.evaluateText(s.life, q.Arguments)
	case *jupyterRequest:
		return d.jupyter(s.life, q)
	default:
		return nil, errors.New("the debugger does not support this request")
	}
	return body, nil
}

func (d *debugging) jupyter(ctx context.Context, q *jupyterRequest) (any, error) {
	switch q.Command {
	case "dumpCell":
		path := CellPath(q.Arguments.Code)
		d.cells[path] = q.Arguments.Code
		return object{"sourcePath": path}, nil
	case "inspectVariables":
		return d.variables(d.Globals(ctx))
	case "richInspectVariables":
		ctx, end := d.interruptible(ctx)
		defer end()
		_, shown, err := d.Evaluate(ctx, q.Arguments.FrameID, q.Arguments.VariableName)
		if err != nil || len(shown) == 0 {
			return object{"data": object{}, "metadata": object{}}, err
		}
		return BundleContent(shown[0]), nil
	}
	breakpoints, stopped := []object{}, []int{}
	for _, path := range slices.Sorted(maps.Keys(d.breakpoints)) {
		breakpoints = append(breakpoints, object{"source": path, "breakpoints": d.breakpoints[path]})
	}
	if thread := d.Stopped(); thread != 0 {
		stopped = append(stopped, thread)
	}
	return object{
		"isStarted": d.started, "hashMethod": "Murmur2", "hashSeed": uint32(hashSeed), "tmpFilePrefix": pathPrefix, "tmpFileSuffix": pathSuffix,
		"breakpoints": breakpoints, "stoppedThreads": stopped, "richRendering": true, "copyToGlobals": false, "exceptionPaths": []string{},
	}, nil
}

func (d *debugging) variables(list []dap.Variable, err error) (any, error) {
	list = append([]dap.Variable{}, list...)
	if d.client == jupyterLab { // it shows a type that Python lacks in place of the value
		for i := range list {
			list[i].Type = ""
		}
	}
	return dap.VariablesResponseBody{Variables: list}, err
}

func (d *debugging) setBreakpoints(q dap.SetBreakpointsArguments) (any, error) {
	path := q.Source.Path
	var lines []int
	for _, b := range q.Breakpoints {
		if lines = append(lines, b.Line); b.Condition+b.HitCondition+b.LogMessage != "" {
			return nil, errors.New("a breakpoint takes no condition: put it on a line inside an if statement")
		}
	}
	delete(d.breakpoints, path)
	placed := []dap.Breakpoint{}
	for i, line := range d.SetBreakpoints(path, d.cells[path], lines) {
		b := dap.Breakpoint{Verified: line > 0, Source: &dap.Source{Path: path}, Line: line}
		if b.Verified {
			d.breakpoints[path] = append(d.breakpoints[path], dap.SourceBreakpoint{Line: line})
		} else {
			b.Line, b.Message = lines[i], "no statement is on this line or after it"
		}
		placed = append(placed, b)
	}
	return dap.SetBreakpointsResponseBody{Breakpoints: placed}, nil
}

func (d *debugging) stackTrace(q dap.StackTraceArguments) (any, error) {
	calls, err := d.Stack(q.ThreadId)
	body := dap.StackTraceResponseBody{StackFrames: []dap.StackFrame{}, TotalFrames: len(calls)}
	for i, c := range calls {
		if i >= q.StartFrame && (q.Levels == 0 || i < q.StartFrame+q.Levels) {
			source := &dap.Source{Name: task.Place(c.Cell), Path: CellPath(c.Code)}
			d.cells[source.Path] = c.Code
			body.StackFrames = append(body.StackFrames, dap.StackFrame{Id: c.ID, Name: c.Function, Source: source, Line: c.Line, Column: 1})
		}
	}
	return body, err
}

// interruptible returns a context that an interrupt ends, in place of the paused cell.
func (d *debugging) interruptible(ctx context.Context) (_ context.Context, end func()) {
	ctx, cancel := context.WithCancel(ctx)
	d.evaluating.Store(&cancel)
	return ctx, func() {
		d.evaluating.Store(nil)
		cancel()
	}
}

func (d *debugging) evaluateText(ctx context.Context, q dap.EvaluateArguments) (any, error) {
	ctx, end := d.interruptible(ctx)
	defer end()
	printed, shown, err := d.Evaluate(ctx, q.FrameId, q.Expression)
	var texts []string
	for _, b := range shown {
		texts = append(texts, b.Data["text/plain"])
	}
	if err != nil && d.client == jupyterLab && q.Context == "repl" { // its console drops the message of a failed request
		texts, err = []string{"error: " + strings.TrimPrefix(err.Error(), "error: ")}, nil
	}
	return dap.EvaluateResponseBody{Result: strings.TrimSuffix(printed+strings.Join(texts, ", "), "\n")}, err
}
