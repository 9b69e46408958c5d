package plugin

// Getter computes a variable. It returns nil if the variable has no value,
// which differs from an empty one in logs and in Lua.
type Getter func(Request) []byte

// Variable declares a $name.
type Variable struct {
	Name string
	Help string
	Get  Getter
	// Family, in place of Get, declares every name that starts with Name, as
	// $http_* does. It is called at load with the rest of the name.
	Family func(suffix string) Getter
	// Set, if given, takes assignments.
	Set func(Request, []byte)
	// Assignable lets an assignment replace the value for the rest of the request.
	Assignable bool
	// Cached computes the value once a request.
	Cached bool
}

// Var is a variable that has been resolved.
type Var interface {
	Get(Request) []byte
	// Set keeps value, and reports whether the variable can be assigned.
	Set(r Request, value []byte) bool
}
