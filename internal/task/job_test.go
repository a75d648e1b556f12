package task

import (
	"context"
	"errors"
	"io"
	"testing"
)

func TestOnlyARunningCellIsStopped(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	running, ended := NewJob(1, nil), NewJob(2, nil)
	running.StopOn(ctx, io.EOF)
	ended.StopOn(ctx, io.EOF)
	ended.End()
	cancel()
	running.Heed()
	ended.Heed()
	if running.StopCell(io.ErrClosedPipe) || !errors.Is(running.Cause(), io.EOF) || !*running.Flag() {
		t.Errorf("the running job has the cause %v", running.Cause())
	}
	if <-running.Done(); ended.StopCell(io.EOF) || ended.Cause() != nil {
		t.Errorf("the ended job has the cause %v", ended.Cause())
	}
}
