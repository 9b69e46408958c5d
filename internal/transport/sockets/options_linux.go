package sockets

import "golang.org/x/sys/unix"

func (o Options) platformOptions() []option {
	return []option{
		{"so_keepalive", unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, int(o.KeepAlive.Idle.Seconds())},
		{"deferred", unix.IPPROTO_TCP, unix.TCP_DEFER_ACCEPT, flag(o.Deferred)},
		{"fastopen", unix.IPPROTO_TCP, unix.TCP_FASTOPEN, o.FastOpen},
	}
}
