package redis

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/redis/rueidis"
)

// ErrUnavailable is the error of a call that was not tried.
var ErrUnavailable = errors.New("the store is unavailable")

// unavailableCodes are the errors by which a server says that it can take no work.
var unavailableCodes = []string{
	"BUSY", "CLUSTERDOWN", "LOADING", "MASTERDOWN", "MISCONF", "NOAUTH", "NOREPLICAS", "OOM", "READONLY", "WRONGPASS",
}

// wrappedCode finds the error of a script's command as Redis 6 words it:
// "Error running script (call to f_SHA): @user_script:1: @user_script: 1: -READONLY You can't write…".
var wrappedCode = regexp.MustCompile(`^Error running script .*?: -?([A-Z]{3,})\b`)

// Code returns the word by which a server names its error, such as "READONLY"; "" if err is no server's.
func Code(err error) string {
	answer, answered := errors.AsType[*rueidis.RedisError](err)
	if !answered {
		return ""
	}
	if match := wrappedCode.FindStringSubmatch(answer.Error()); match != nil {
		return match[1]
	}
	code, _, _ := strings.Cut(answer.Error(), " ")
	return code
}

// NeverRan reports whether an error shows that a script has written nothing. One that is raised inside a script does
// not, since Redis keeps what came before it.
func NeverRan(err error) bool {
	// A server that takes no work says so before a script's first write.
	code := Code(err)
	return slices.Contains(unavailableCodes, code) || code == "TRYAGAIN" || errors.Is(err, ErrUnavailable)
}

func isUnavailable(err error) bool {
	_, answered := errors.AsType[*rueidis.RedisError](err)
	return !answered && !rueidis.IsParseErr(err) || slices.Contains(unavailableCodes, Code(err))
}
