package nn

// WarningsOf is for the tests that need package optim.
var WarningsOf = warningsOf
