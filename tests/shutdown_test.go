package tests

import (
	"io"
	"testing"

	"github.com/gradbook/gradbook/interp"
	"github.com/gradbook/gradbook/kernel"
	"github.com/gradbook/gradbook/kernel/kerneltest"
	"github.com/gradbook/gradbook/tensor"
)

// TestShutdownReleasesEveryBuffer runs the kernel in this process, where its memory
// can be counted after it has stopped.
func TestShutdownReleasesEveryBuffer(t *testing.T) {
	connection := kerneltest.NewConnection(t)
	server := must(kernel.Listen(connection, "test", io.Discard))
	session := must(interp.New())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		server.Serve(t.Context(), session)
	}()
	client := kerneltest.Dial(t, connection)
	r := client.Execute(`
model := nn.Sequential{nn.NewLinear(8, 8), nn.ReLU{}}
opt := optim.NewAdam(nn.Params(model), 0.1)
x := tensor.Randn(4, 8)
opt.Minimize(func() *tensor.Tensor { return model.Forward(x).Sum() })
tape := autodiff.Watch(x).Persistent()
y := x.Exp()
inbox := make(chan *tensor.Tensor, 1)
inbox <- tensor.Ones(100)
go func() { held := tensor.Ones(100); time.Sleep(time.Hour); held.Sum() }()
go func() { for { x.Add(1); time.Sleep(time.Millisecond) } }()`)
	if r.Error != "" || tensor.Memory().Buffers == 0 {
		t.Fatalf("the notebook holds %+v after %q", tensor.Memory(), r.Error)
	}
	startLoop(client, `for { opt.Minimize(func() *tensor.Tensor { return model.Forward(x).Sum() }) }`)
	client.Control.Ask("shutdown_request", kerneltest.Object{})
	<-stopped
	if m := tensor.Memory(); m.Buffers != 0 || m.Live != 0 {
		t.Errorf("the kernel left %+v", m)
	}
}
