package plugin

// Level is the severity of a line in the error log. The numbers are nginx's.
type Level int

// The levels, gravest first.
const (
	Emerg Level = iota + 1
	Alert
	Crit
	Error
	Warn
	Notice
	Info
	Debug
)

var levelNames = []string{"stderr", "emerg", "alert", "crit", "error", "warn", "notice", "info", "debug"}

func (l Level) String() string { return levelNames[l] }
