// Package users reads and writes the file of those who may use the admin API. Each line is a [User], with a [Role].
// The admin module checks logins against it, and "edge ctl passwd" edits it.
package users

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/crypto/bcrypt"

	"github.com/edge/edge/plugin"
)

// Role is what a user may do. Each includes those before it.
type Role int

// The roles.
const (
	Viewer   Role = iota // reads
	Operator             // sets switches
	Admin                // does all
)

var roleNames = []string{"viewer", "operator", "admin"}

func (r Role) String() string { return roleNames[r] }

// ParseRole does not quote what it refuses, which in a mangled line may be a hash.
func ParseRole(name string) (Role, error) {
	if at := slices.Index(roleNames, name); at >= 0 {
		return Role(at), nil
	}
	return 0, errors.New("the role must be viewer, operator or admin")
}

// User is one line: "name:role:bcrypt-hash[:switch-glob,…]".
type User struct {
	Name  string
	Role  Role
	Hash  string
	Globs []string // the switches that an operator may set; nil for all
}

// MaySet reports whether u may set a switch.
func (u User) MaySet(name string) bool {
	return u.Role >= Operator && (u.Globs == nil || slices.ContainsFunc(u.Globs, func(glob string) bool {
		matched, _ := path.Match(glob, name)
		return matched
	}))
}

// Line is u as it is written.
func (u User) Line() string {
	return strings.TrimSuffix(strings.Join([]string{u.Name, u.Role.String(), u.Hash, strings.Join(u.Globs, ",")}, ":"),
		":")
}

var (
	validName = regexp.MustCompile(`^[\pL\pN_][\pL\pN\pM_.@+ -]*$`)
	validHash = regexp.MustCompile(`^\$2[aby]\$\d\d\$[./A-Za-z0-9]{53}$`)
)

// Validate says what keeps u from being written and read back.
func (u User) Validate() error {
	if !validName.MatchString(u.Name) || utf8.RuneCountInString(u.Name) > 64 || strings.HasSuffix(u.Name, " ") {
		return errors.New(`a name is up to 64 letters, digits and "_.@+-"`)
	}
	if _, err := bcrypt.Cost([]byte(u.Hash)); err != nil || !validHash.MatchString(u.Hash) {
		return errors.New(`the hash is not bcrypt's; "edge ctl passwd" makes one`)
	}
	if u.Globs != nil && u.Role != Operator {
		return errors.New("only an operator can be limited to some switches")
	}
	for _, glob := range u.Globs {
		if _, err := path.Match(glob, ""); err != nil || glob == "" || strings.ContainsAny(glob, ":,# \t\r\n") {
			return fmt.Errorf("invalid pattern of switches %q", glob)
		}
	}
	return nil
}

func parseLine(line string) (u User, err error) {
	fields := strings.Split(line, ":")
	if len(fields) < 3 || len(fields) > 4 {
		return u, errors.New("expected name:role:bcrypt-hash[:switch-glob,…]")
	}
	for i := range fields {
		fields[i] = strings.TrimSpace(fields[i])
	}
	u.Name = fields[0]
	u.Hash = fields[2]
	u.Role, err = ParseRole(fields[1])
	if err != nil {
		return u, err
	}
	if len(fields) == 4 && fields[3] != "" {
		for glob := range strings.SplitSeq(fields[3], ",") {
			u.Globs = append(u.Globs, strings.TrimSpace(glob))
		}
	}
	return u, u.Validate()
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func lines(content []byte) []string {
	text := strings.TrimRight(lineEnds.Replace(strings.TrimPrefix(string(content), "\uFEFF")), "\n")
	if text == "" {
		return nil
	}
	return strings.Split(text, "\n")
}

// Parse reads a file, which may have blank lines and comments.
func Parse(file string, content []byte) (map[string]User, error) {
	all := map[string]User{}
	for i, line := range lines(content) {
		line, _, _ = strings.Cut(line, "#")
		if strings.TrimSpace(line) == "" {
			continue
		}
		u, err := parseLine(line)
		if _, taken := all[u.Name]; taken && err == nil {
			err = fmt.Errorf("duplicate user %q", u.Name)
		}
		if err != nil {
			return nil, plugin.Position{File: file, Line: i + 1}.Errorf("%w", err)
		}
		all[u.Name] = u
	}
	return all, nil
}

// Replace returns content with line in place of the user's, or at the end. An empty line removes the user.
func Replace(content []byte, name, line string) []byte {
	all := lines(content)
	at := slices.IndexFunc(all, func(old string) bool {
		first, _, _ := strings.Cut(old, ":")
		return strings.TrimSpace(first) == name
	})
	switch {
	case at < 0:
		all = append(all, line)
	case line == "":
		all = slices.Delete(all, at, at+1)
	default:
		all[at] = line
	}
	return []byte(strings.Join(all, "\n") + "\n")
}
