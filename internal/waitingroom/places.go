package waitingroom

import "slices"

// places lists the lots, numbers and seats that each network has taken, for per_address=.
// A place that has ended is dropped when its network next asks for one.
type places map[uint32][]place

type place struct {
	ticket
	// givenFor is the id of the ticket that was traded for it, or 0. That ticket buys no second place.
	givenFor uint32
}

// held returns the places that a network still holds.
func (all places) held(network uint32, counts func(ticket) bool) []place {
	list := slices.DeleteFunc(all[network], func(p place) bool { return !counts(p.ticket) })
	if len(list) == 0 {
		delete(all, network)
	} else {
		all[network] = list
	}
	return list
}

func (all *places) add(p params, network uint32, taken place) {
	if p.perAddress == 0 {
		return
	}
	if *all == nil {
		*all = places{}
	}
	(*all)[network] = append((*all)[network], taken)
}

// replaceLot counts a number that was drawn in place of one of the network's lots.
func (all places) replaceLot(network uint32, drawn ticket) {
	list := all[network]
	if slices.ContainsFunc(list, func(p place) bool { return p.ticket == drawn }) {
		return
	}
	if i := slices.IndexFunc(list, func(p place) bool { return p.kind == lottery }); i >= 0 {
		list[i] = place{ticket: drawn}
	}
}
