// Package compat tests the two promises that edge makes to those who upgrade: the state that a release
// wrote opens whole, and its configurations load. It has only tests.
//
// Each release has a folder under testdata, which its own binary produced and which never changes:
//
//	configs/  the configurations that it shipped, and the examples in its documentation
//	disk/     edge.db and a cache directory, from a node without Redis
//	redis/    Redis's keys, as commands for redis-cli, from a node that shared everything
//
// encoded-disk/ and encoded-redis/ are the same for totals whose keys clients had encoded (encoded_test.go).
//
// disk/ and redis/ also hold the configuration that ran, and clients.json: the tickets and cookies that
// its clients were given. scenario_test.go says what those clients did.
//
// To add a release, build it from a checkout of its own and run:
//
//	go test ./internal/testkit/compat -run Generate -release NAME -binary PATH/TO/edge -source PATH/TO/CHECKOUT
package compat
