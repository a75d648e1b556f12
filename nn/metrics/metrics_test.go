package metrics

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/internal/system/tooltest"
	"github.com/gradbook/gradbook/tensor"
)

type ten = *tensor.Tensor

func Example() {
	scores, labels := tensor.Of([]float32{0.1, 0.4, 0.4, 0.8}), tensor.Of([]int{0, 0, 1, 1})
	fmt.Println(AUC(scores, labels), F1(scores.Gt(0.3), labels), Recall(scores.Gt(0.3), labels, Macro()))
	fmt.Println(R2(tensor.Of([][]float32{{1}, {2}, {4}}), tensor.Of([]int{1, 2, 3})))
	fmt.Println(ROC(scores.Mul(10), labels))
	// Output:
	// 0.875 0.8 0.75
	// 0.5
	// [0 0 0.5 1] [0 0.5 1 1] [+Inf 8 4 1]
}

type comparison struct {
	Python         string
	P, Y           []float64
	PShape, YShape []int

	got []float64
}

func comparisons() (all []comparison) {
	add := func(python string, p, y ten, got ...float64) {
		all = append(all, comparison{python, p.Float64s(), y.Float64s(), p.Shape(), y.Shape(), got})
	}
	g := tensor.NewGenerator(1)
	for _, n := range []int{1, 2, 3, 5, 9, 60, 300} {
		yes, guess, tied := g.RandInt(2, n), g.RandInt(2, n), g.Randn(n).Mul(2).Round()
		class, logits, tags, chances := g.RandInt(4, n), g.Randn(n, 5).As(tensor.Float64), g.RandInt(2, n, 5), g.Rand(n, 5)
		for name, f := range map[string]func(p, y ten, opts ...Option) float64{"precision": Precision, "recall": Recall, "f1": F1} {
			add(name+"_score(y, p)", guess, yes, f(guess.Eq(1), yes))
			add(name+"_score(y, p.argmax(1), labels=[2], average='macro')", logits, class, f(logits, class, Class(2)))
			for average, o := range map[string]Option{"macro": Macro(), "micro": Micro(), "weighted": Weighted()} {
				add(name+"_score(y, p.argmax(1), average='"+average+"')", logits, class, f(logits, class, o))
				add(name+"_score(y, p > 0.5, average='"+average+"')", chances, tags, f(chances.Gt(0.5), tags, o))
			}
		}
		for _, y := range []ten{logits, tensor.OnesLike(logits), logits.Mul(tensor.Of([]float64{0, 1, 2, 3, 4}))} {
			p := y.Add(g.Randn(n, 5).Mul(tensor.Of([]float32{1, 0, 1, 2, 1})))
			add("r2_score(y, p)", p, y, R2(p, y))
			add("r2_score(y, p, multioutput='variance_weighted')", p, y, R2(p, y, Weighted()))
		}
		add("roc_auc_score(y, p)", tied, yes, AUC(tied, yes.Mul(2).Sub(1)))
		add("average_precision_score(y, p)", tied, yes, AveragePrecision(tied, yes))
		fp, tp, thresholds := ROC(tied, yes)
		add("roc_curve(y, p, drop_intermediate=False)", tied, yes, slices.Concat(fp, tp, thresholds)...)
		if n >= 60 {
			p, two := logits.Slice(1, 0, 4).Softmax(1), logits.Slice(1, 0, 2).Softmax(1)
			add("roc_auc_score(y, p, multi_class='ovr')", p, class, AUC(p, class))
			add("average_precision_score(y, p)", p, class, AveragePrecision(p, class))
			add("roc_auc_score(y, p[:, 1])", two, yes, AUC(two, yes))
			add("roc_auc_score(y, p)", chances, tags, AUC(chances, tags))
			padded := tensor.Where(class.Eq(0), -100, yes)
			add("[roc_auc_score(y[y >= 0], p[y >= 0]), f1_score(y[y >= 0], p[y >= 0] > 0)]", tied, padded, AUC(tied, padded), F1(tied.Gt(0), padded))
		}
	}
	return all
}

func TestAgainstScikitLearn(t *testing.T) {
	python, cases := tooltest.Python(t, "sklearn"), comparisons()
	question, err := json.Marshal(cases)
	if err != nil {
		t.Fatal(err)
	}
	var complaints bytes.Buffer
	cmd := exec.Command(python, "testdata/reference.py")
	cmd.Stdin, cmd.Stderr = bytes.NewReader(question), &complaints
	out, err := cmd.Output()
	var answers [][]string
	if err != nil || json.Unmarshal(out, &answers) != nil || len(answers) != len(cases) {
		t.Fatalf("reference.py: %v\n%s", err, &complaints)
	}
	for i, c := range cases {
		if !slices.EqualFunc(c.got, answers[i], func(got float64, text string) bool {
			want, _ := strconv.ParseFloat(text, 64)
			return got == want || math.Abs(got-want) < 1e-9 || math.IsNaN(got) && math.IsNaN(want)
		}) {
			t.Errorf("%s of %v is %v, and scikit-learn has %v", c.Python, c.PShape, c.got, answers[i])
		}
	}
}

func TestMisuseIsNamed(t *testing.T) {
	three, scores := tensor.Arange(3), tensor.Of([]float32{0.2, 0.5, 0.9})
	for words, f := range map[string]func(){
		"metrics.Macro()":       func() { F1(three, three) },
		"with a threshold":      func() { F1(scores, three.Gt(0)) },
		"predictions come":      func() { AUC(three.Gt(0), scores) },
		"more than two classes": func() { AUC(scores, three) },
		"Softmax":               func() { AUC(tensor.Ones(3, 3), three) },
		"no score for":          func() { Recall(tensor.Ones(3, 2), three, Macro()) },
		"is NaN":                func() { R2(scores.Sub(1).Log(), three) },
		"shape [3] and":         func() { Precision(three, tensor.Arange(4)) },
		"[rows outputs]":        func() { R2(tensor.Ones(3, 2), three) },
		"nothing to score":      func() { AUC(tensor.Zeros(0), tensor.Zeros(0)) },
		"at most one option":    func() { F1(three, three, Macro(), Micro()) },
		"a curve is for one":    func() { ROC(tensor.Eye(3), three) },
		"nil":                   func() { AUC(nil, three) },
	} {
		func() {
			defer func() {
				if err, ok := recover().(*tensor.Error); !ok || !strings.Contains(err.Error(), words) {
					t.Errorf("got %v, want an error with %q", err, words)
				}
			}()
			f()
		}()
	}
}
