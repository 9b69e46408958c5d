// Package waitingroom is the engine of waiting_room_zone. A [Room] has a number of seats inside, and a line for
// the other visitors, which is called in order.
//
// Each visitor's number is a ticket in a signed cookie (ticket.go). The line itself is thus only two counters,
// the next number to give out and the next to call, and the time when each waiter was last seen. A waiter holds
// no connection. Those who come before the room opens get a lottery ticket, which a keyed
// permutation turns into a number, so that coming earlier gains nothing.
//
// So that no client takes more than its share, only one that returns its cookie gets a place, each address has a
// number of places (places.go), and each seat a number of clients (seats.go).
//
// The line and the seats are kept by a backend. On one node that is line.go, saved by disk.go. For a fleet it is
// room.lua, the same algorithm in Redis, called through redis.go. A change to one must be made to the other.
//
// estimates.go finds the number of seats for active=auto, and the wait that visitors are told.
package waitingroom
