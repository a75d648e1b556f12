// Package livetest runs test code as a cell would be run, and records what it shows. It
// is not public API.
package livetest

import (
	"errors"
	"slices"
	"sync"

	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/internal/task"
)

// A Frame is one call of Display or Update.
type Frame struct {
	ID     string
	Update bool
	output.Bundle
}

// Text returns the frame's plain-text form.
func (f Frame) Text() string { return f.Data["text/plain"] }

// A Cell is a job and all that was sent to it.
type Cell struct {
	Job   *task.Job
	Panic any // what the cell panicked with

	mu      sync.Mutex
	frames  []Frame
	streams string
}

// Run runs f on a goroutine of a new job, and ends the job however f ends.
func Run(f func(*Cell)) *Cell {
	c := new(Cell)
	c.Job = task.NewJob(1, c)
	<-c.Go(func() {
		defer c.Job.End()
		defer func() { c.Panic = recover() }()
		f(c)
	})
	return c
}

// Go runs f on another goroutine of the job, and closes the channel when that has ended.
func (c *Cell) Go(f func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer task.Enter(c.Job).Leave()
		f()
	}()
	return done
}

// Interrupt stops the job, and with it the calling goroutine.
func (c *Cell) Interrupt() {
	c.Job.Stop(errors.New("interrupted"))
	task.Current().Poll()
}

// Frames returns all that was shown, in order.
func (c *Cell) Frames() []Frame {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.frames)
}

// Saved returns what a saved notebook would hold: the last frame of each display.
func (c *Cell) Saved() (saved []Frame) {
	for _, f := range c.Frames() {
		if i := slices.IndexFunc(saved, func(s Frame) bool { return s.ID == f.ID }); f.Update && i >= 0 {
			saved[i] = f
		} else {
			saved = append(saved, f)
		}
	}
	return saved
}

// Streams returns the text of both streams.
func (c *Cell) Streams() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.streams
}

// Stream implements output.Sink.
func (c *Cell) Stream(_, text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.streams += text
}

// Display implements output.Sink.
func (c *Cell) Display(id string, b output.Bundle) { c.add(Frame{id, false, b}) }

// Update implements output.Sink.
func (c *Cell) Update(id string, b output.Bundle) { c.add(Frame{id, true, b}) }

// Input implements output.Sink.
func (c *Cell) Input(string) (string, error) { return "", errors.New("no input") }

func (c *Cell) add(f Frame) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.frames = append(c.frames, f)
}
