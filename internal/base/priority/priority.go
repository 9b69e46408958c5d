// Package priority is the one scale on which requests are ranked: by the priority directive,
// by the queues in which they wait for a permit, and by whatever sheds load. Its type is [Level].
package priority

// Level says who is served first. The greater value wins, and the zero value is normal.
type Level int8

// The levels of the priority directive.
const (
	Crawler Level = iota - 2
	Low
	Normal
	High
	Critical
)

// Count is the number of levels.
const Count = int(Critical-Crawler) + 1

var names = [Count]string{"crawler", "low", "normal", "high", "critical"}

// Parse returns the level of a name. For any other text it returns Normal and false.
func Parse(name []byte) (Level, bool) {
	for i := range names {
		if string(name) == names[i] {
			return Crawler + Level(i), true
		}
	}
	return Normal, false
}

// String is the level's name in a configuration.
func (l Level) String() string { return names[l.Index()] }

// Index is the level's position in an array of [Count], lowest first.
func (l Level) Index() int { return int(l - Crawler) }
