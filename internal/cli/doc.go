// Package cli is the command line, which is nginx's, and all that edge does to its own process: signals, the pid
// file, changing user and binary upgrades. [Run] carries out a command line. A process is a running server with
// those.
//
// # The privileged helper
//
// nginx's master stays root, so that it can read the configuration and its keys, open logs and make directories after
// the workers have become another user. edge serves from one process, which gives up root for good (user.go). So before
// that it starts a second process, "edge keeper", which stays root and sees no request (privileged_helper.go). On a
// reload the server asks it for a file, and gets a descriptor. The helper does not trust the server: it reads the
// configuration itself, and opens only what is named there (root_service.go).
//
// # Binary upgrades
//
// On USR2 the server starts the binary that is now on disk, through the helper if there is one. The two talk over a
// socket pair (ipc.go), in the steps that [upgradeVariable] lists. The successor gets the listening sockets, so no
// connection is refused, and loads the configuration while the old process still serves. Only one process can have
// the state file open, so the old one releases it just before the new one starts. If the successor fails or is late,
// it is killed and the old process resumes. Otherwise the old one passes on its idle connections, finishes its
// requests and exits. upgrade.go is the old side, and successor.go the new.
package cli
