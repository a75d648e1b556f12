// Command models times pretrained models beside their peers, which take turns with gradbook.
//
//	go run ./tests/bench/models -python PYTHON -llama LLAMA-BENCH [generate] [FILE.onnx...]
//
// The word generate stands for greedy generation with random weights of Qwen3-0.6B's shape, beside
// transformers and llama.cpp. An ONNX file, of PaddleOCR or Silero VAD, runs beside onnxruntime.
// All use GOMAXPROCS threads. A figure is the best of the rounds.
package main

import (
	"bufio"
	_ "embed"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"strconv"
	"strings"
	"time"

	"github.com/gradbook/gradbook/data"
	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/nn/onnx"
	"github.com/gradbook/gradbook/nn/pretrained"
	"github.com/gradbook/gradbook/tensor"
)

//go:embed peer.py
var peerScript string

var (
	python  = flag.String("python", os.Getenv("GRADBOOK_TEST_PYTHON"), "a Python with transformers and onnxruntime, or nothing")
	llama   = flag.String("llama", "", "llama.cpp's llama-bench")
	rounds  = flag.Int("rounds", 3, "how many turns each takes")
	tokens  = flag.Int("tokens", 32, "how many tokens a turn generates")
	layers  = flag.Int("layers", 28, "how many layers the language model has")
	profile = flag.String("profile", "", "a file for gradbook's CPU profile")
)

func must[T any](v T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return v
}

func main() {
	flag.Parse()
	dir := must(os.MkdirTemp("", "gradbook-bench"))
	defer os.RemoveAll(dir)
	p := startPeer()
	defer p.stop()
	if *profile != "" {
		must(0, pprof.StartCPUProfile(must(os.Create(*profile))))
		defer pprof.StopCPUProfile()
	}
	fmt.Printf("%d threads\n%-44s %10s %10s %7s\n", runtime.GOMAXPROCS(0), "", "gradbook", "peer", "speed")
	for _, name := range flag.Args() {
		if name == "generate" {
			generate(p, dir)
		} else {
			network(p, dir, name)
		}
	}
}

// compare prints the least seconds that each of the two returns, as milliseconds.
func compare(label string, ours, theirs func() float64) {
	a, b := math.Inf(1), math.Inf(1)
	for range *rounds {
		a, b = min(a, ours()), min(b, theirs())
	}
	fmt.Printf("%-44s %7.3f ms %7.3f ms %6.2fx\n", label, 1e3*a, 1e3*b, b/a)
}

func generate(p *peer, dir string) {
	config := fmt.Sprintf(`{"model_type": "qwen3", "architectures": ["Qwen3ForCausalLM"], "vocab_size": 151936, "hidden_size": 1024,
		"intermediate_size": 3072, "num_hidden_layers": %d, "num_attention_heads": 16, "num_key_value_heads": 8, "head_dim": 128,
		"rope_theta": 1000000, "max_position_embeddings": 40960, "tie_word_embeddings": true}`, *layers)
	model := must(pretrained.New(config, pretrained.As(tensor.BFloat16)))
	must(0, model.Save(dir))
	perToken := func(m *pretrained.Model) func() float64 {
		return func() float64 {
			start := time.Now()
			for range m.Generate([]int{1}, *tokens) {
			}
			return time.Since(start).Seconds() / float64(*tokens)
		}
	}
	compare("a token in BFloat16, beside transformers", perToken(model), func() float64 { return p.ask("generate", dir, *tokens) })
	for _, bits := range []int{8, 4} {
		small, file := nn.Clone(model), filepath.Join(dir, "model.gguf")
		nn.Quantize(small, bits)
		if *llama != "" {
			p.ask("gguf", dir, bits)
		}
		compare(fmt.Sprintf("a token in %d bits, beside llama.cpp's Q%[1]d_0", bits), perToken(small), func() float64 {
			if *llama == "" {
				return math.NaN()
			}
			var results []struct {
				Rate float64 `json:"avg_ts"`
			}
			bench := exec.Command(*llama, "-m", file, "-p", "0", "-n", strconv.Itoa(*tokens), "-r", "1", "-t", strconv.Itoa(runtime.GOMAXPROCS(0)), "-o", "json")
			must(0, json.Unmarshal(must(bench.Output()), &results))
			return 1 / results[0].Rate
		})
	}
}

func network(p *peer, dir, path string) {
	model, name := must(onnx.Load(path)), filepath.Base(path)
	inputs := map[string]*tensor.Tensor{"x": tensor.Rand(1, 3, 48, 192)}
	switch {
	case strings.Contains(name, "_det_"):
		inputs["x"] = tensor.Rand(1, 3, 320, 320)
	case strings.HasPrefix(name, "silero"):
		inputs = map[string]*tensor.Tensor{"input": tensor.Randn(1, 576).Mul(0.1), "state": tensor.Zeros(2, 1, 128)}
		if len(model.Inputs()) == 3 {
			inputs["sr"] = tensor.Of(16000)
		}
	}
	file := filepath.Join(dir, "inputs.npz")
	must(0, data.SaveAll(file, inputs))
	compare(name, func() float64 {
		best := math.Inf(1)
		for end := time.Now().Add(time.Second); time.Now().Before(end); {
			start := time.Now()
			tensor.Scope(func() {
				model.Run(inputs)
				tensor.Sync()
			})
			best = min(best, time.Since(start).Seconds())
		}
		return best
	}, func() float64 { return p.ask("network", path, file) })
}

// A peer is peer.py, which answers each request with a number of seconds.
type peer struct {
	process *exec.Cmd
	in      io.WriteCloser
	out     *bufio.Reader
}

func startPeer() *peer {
	if *python == "" {
		return nil
	}
	process := exec.Command(*python, "-c", peerScript, strconv.Itoa(runtime.GOMAXPROCS(0)))
	process.Env, process.Stderr = append(os.Environ(), "HF_HUB_OFFLINE=1"), os.Stderr
	p := &peer{process, must(process.StdinPipe()), bufio.NewReader(must(process.StdoutPipe()))}
	must(0, process.Start())
	return p
}

func (p *peer) ask(request ...any) float64 {
	if p == nil {
		return math.NaN()
	}
	must(0, json.NewEncoder(p.in).Encode(request))
	seconds := must(strconv.ParseFloat(strings.TrimSpace(must(p.out.ReadString('\n'))), 64))
	time.Sleep(200 * time.Millisecond) // until its threads stop spinning
	return seconds
}

func (p *peer) stop() {
	if p != nil {
		p.in.Close()
		must(0, p.process.Wait())
	}
}
