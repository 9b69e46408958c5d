package cache

import "regexp"

// FileNames matches the name of each file and level that a cache makes in its directory.
var FileNames = regexp.MustCompile(`^[0-9a-f]{1,2}$|\.edge(-[a-z]+)?$`)
