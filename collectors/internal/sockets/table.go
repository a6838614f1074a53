// Package sockets reads the kernel's TCP sockets on a local port, for a server that exports no metrics.
package sockets

// cookie identifies a socket. The kernel never uses one twice, unlike an address or an inode.
type cookie uint64

// table is the sockets of one port at one moment.
type table struct {
	listeners   []listener
	connections []connection
}

type listener struct {
	id cookie
	// queued counts the connections that wait for the server to accept them.
	queued uint32
	// drops counts the packets that it has dropped, nearly always attempts that found its queue full.
	drops uint32
}

type connection struct {
	id cookie
	// accepted is set once the server has taken it from the queue.
	accepted bool
	// hungUp is set when the client has closed its end.
	hungUp bool
}
