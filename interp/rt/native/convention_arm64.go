package native

const (
	integerRegisters = 16
	floatRegisters   = 16
	stackStart       = (integerRegisters + floatRegisters + 2) * Word // past the caller's frame pointer and link register
)
