package core

import (
	"reflect"

	"github.com/gradbook/gradbook/interp/rt"
)

// A Function is the core of one Go function.
type Function struct {
	Registers []Register
	Params    int // the first so many registers: the parameters, then the captured values
	Results   []reflect.Type
	Blocks    []*Block // the entry first
}

// A Reg is the index of a register.
type Reg int

// Blank stands for a result that nothing uses.
const Blank Reg = -1

// A Register holds one value. It may be assigned many times.
type Register struct {
	Type  reflect.Type
	Heavy bool // it may keep a tensor alive, and so is released where it dies
}

// Add returns a new register.
func (f *Function) Add(r Register) Reg {
	f.Registers = append(f.Registers, r)
	return Reg(len(f.Registers) - 1)
}

// Use returns a register as an operand.
func (f *Function) Use(r Reg) *Expr { return &Expr{Kind: Read, Type: f.Registers[r].Type, Reg: r} }

// A Block ends in one of three ways: it returns or panics, and has no successor; it has
// one; or its Condition chooses the first of two, which have no other predecessor.
type Block struct {
	Loop       bool  // every loop passes through such a block, which begins with a Poll
	Releases   []Reg // on entry
	Statements []Statement
	Condition  *Expr
	Successors []*Block
}

// A Statement is one step. Its Args are evaluated before anything is assigned.
type Statement struct {
	Do      Action
	Defines []Reg
	Args    []*Expr
	// Line is what a traceback and a tensor's origin say while the statement runs or
	// fails. It is 0 where no cell wrote the code, or nothing can ask.
	Line      int
	Operation *Operation // of an Apply
	Guard     *Guard     // of a Check
	Polls     bool       // a Call or Apply that is followed by a poll, since it may return long after an interrupt
	Releases  []Reg      // afterwards
}

// An Action is a kind of statement. But where noted, each argument is an operand: a
// register, a constant or a zero.
type Action uint8

const (
	Assign Action = iota // Defines[0] = any expression
	Store                // a place = an operand
	Call                 // Defines = Args[0](Args[1:]...)
	Apply                // Defines = Operation(Args...)
	Check                // panic unless the Guard holds
	Poll                 // end the goroutine if its cell has been stopped
	Keep                 // hand the tensors in Args[0] to the cell, or to the Scope in Args[1]
	Return               // return Args
)

// An Expr is an operand, a place, or one operation on operands. It has no effect, and
// the checks before it have seen to it that it cannot fail. It is never changed.
type Expr struct {
	Kind  Kind
	Type  reflect.Type
	Args  []*Expr
	Reg   Reg           // of a Read
	Value reflect.Value // of a Constant
	Name  string        // of a Constant, for whoever reads the core
	Op    Operator      // of a Unary or Binary
	Field int           // of a Field
}

// A Kind is a kind of expression.
type Kind uint8

const (
	Read     Kind = iota // a register
	Constant             // any value that is known when the code is lowered: a function, an address
	Zero

	// Places. That of a struct or an array can be the base of another.
	Deref // *Args[0], where the pointer is an operand, or the place of a notebook variable's
	Field // Args[0].F
	Index // Args[0][Args[1]], of an array, a slice or a string, by an int

	Unary
	Binary // on two values of one type, but for a shift; with a Zero, a test for nil
	Convert
	Length // len of a slice, string, map or channel
	Capacity
	Address // of a place
	Whole   // place[:], of an array
	New
)

// An Operator is the operator of a Unary or Binary, as Go spells it.
type Operator string

// The two operators that Go spells as calls.
const (
	Min Operator = "min"
	Max Operator = "max"
)

// Compares reports whether the operator gives a bool from two values.
func (o Operator) Compares() bool {
	return o == "==" || o == "!=" || o == "<" || o == "<=" || o == ">" || o == ">="
}

// IsOperand reports whether e needs no evaluation.
func (e *Expr) IsOperand() bool { return e.Kind <= Zero }

// IsPlace reports whether e stands for memory.
func (e *Expr) IsPlace() bool { return Deref <= e.Kind && e.Kind <= Index }

// A Guard is what a Check tests.
type Guard struct {
	Test Test
	// Fail panics as Go would. It is nil for InRange, which needs the values.
	Fail func()
	// For InRange: the index was unsigned before it became an int; it is not negative.
	Unsigned, Natural bool
}

// A Test is a condition on the arguments of a Check.
type Test uint8

const (
	NotNil      Test = iota // an operand, or the place of a notebook variable's pointer
	NotZero                 // an integer
	NotNegative             // a signed integer
	InRange                 // 0 <= Args[0] < Args[1], which is a constant or a Length
)

// An Operation is work that is left to package rt. Op says what it does. The other
// fields let a tier do the same by a shorter way.
type Operation struct {
	Name     Builtin
	Op       rt.Op
	Results  []reflect.Type
	From, To *rt.Type     // of the operand and the result, where Name converts or tests types
	Method   rt.Signature // of an Invoke
	Function *rt.Function // of a Closure
	Offset   uintptr      // of a FieldAddress or FieldOf
	Bounds   [3]bool      // of a Slice: which of low, high and max follow the operand
	Frees    bool         // of a Defer: see rt.Defer
}

// A Builtin names an Operation. Those without a constant have no shorter way.
type Builtin string

// The operations that some tier knows by name.
const (
	Append       Builtin = "append"
	Assert       Builtin = "assert"
	Closure      Builtin = "closure"
	Complex      Builtin = "complex"
	ConvertText  Builtin = "convert" // to or from a string
	Copy         Builtin = "copy"
	Defer        Builtin = "postpone"
	Deferrals    Builtin = "deferrals"
	Delete       Builtin = "delete"
	Equal        Builtin = "equal"
	FieldAddress Builtin = "fieldAddress" // of a compiled struct
	FieldOf      Builtin = "fieldOf"
	Hold         Builtin = "hold" // convert to an interface
	Imag         Builtin = "imag"
	Invoke       Builtin = "invoke"
	Lookup       Builtin = "lookup"
	MakeMap      Builtin = "makeMap"
	MakeSlice    Builtin = "makeSlice"
	NextEntry    Builtin = "nextEntry"
	NextRune     Builtin = "nextRune"
	Range        Builtin = "begin" // a range over a map
	Real         Builtin = "real"
	Receive      Builtin = "receive"
	ResultsAt    Builtin = "resultsAt"
	Retype       Builtin = "retype"
	RunDefers    Builtin = "runDefers"
	Send         Builtin = "send"
	Slice        Builtin = "slice"
	Unequal      Builtin = "unequal"
	Update       Builtin = "update"
)

// Is reports whether the statement applies the named operation.
func (s *Statement) Is(name Builtin) bool { return s.Do == Apply && s.Operation.Name == name }
