package kernel

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/gradbook/gradbook/kernel/wire"
)

// stdinPatience is how long a question waits for the client's stdin channel, which
// may connect later than its shell channel.
const stdinPatience = 2 * time.Second

var (
	errNoInput        = errors.New("this client takes no input")
	errInputCancelled = errors.New("the cell ended before the input came")
)

func (s *Server) receiveInput(frames [][]byte) {
	if m := s.decode(frames); m != nil && m.Type == "input_reply" {
		select {
		case s.inputReplies <- m:
		default: // nobody is asking
		}
	}
}

func (k *sink) Input(prompt string) (string, error) {
	s := k.server
	if !k.allowStdin {
		return "", errNoInput
	}
	s.asking.Lock()
	defer s.asking.Unlock()
	if k.ctx.Err() != nil {
		return "", errInputCancelled
	}
	k.flush() // a prompt that the cell printed comes first
	for len(s.inputReplies) > 0 {
		<-s.inputReplies // answers to questions that were interrupted
	}
	question := s.session.New("input_request", k.parent, object{"prompt": prompt, "password": false})
	question.Route = k.parent.Route
	for start := time.Now(); !s.stdin.Send(s.session.Encode(question)); time.Sleep(tick) {
		if time.Since(start) > stdinPatience || k.ctx.Err() != nil {
			return "", errNoInput
		}
	}
	for {
		select {
		case <-k.ctx.Done():
			return "", errInputCancelled
		case m := <-s.inputReplies:
			if answers(m, question) {
				return inputValue(m)
			}
		}
	}
}

// answers reports whether m may be the reply to question. Some clients name no
// parent in a reply.
func answers(m, question *wire.Message) bool {
	var parent struct {
		ID   string `json:"msg_id"`
		Type string `json:"msg_type"`
	}
	return json.Unmarshal(m.Parent, &parent) != nil || parent.Type != question.Type || parent.ID == question.ID
}

func inputValue(m *wire.Message) (string, error) {
	var reply struct{ Value string }
	if err := json.Unmarshal(m.Content, &reply); err != nil {
		return "", fmt.Errorf("malformed input_reply: %w", err)
	}
	if reply.Value == "\x04" { // what a console sends for Ctrl-D
		return "", io.EOF
	}
	return reply.Value, nil
}
