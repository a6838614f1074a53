package rig

import (
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"stormwatch/internal/traffic/fault"
)

// acceptPause follows a failed accept, as when files run out.
const acceptPause = 20 * time.Millisecond

// balancer deals the connections of one address round-robin to its open doors, and refuses them while
// there is none. It hands over the socket itself, so a stream costs one file and its reset is a real one.
type balancer struct {
	port *fault.Port

	mu    sync.Mutex
	doors []*door
	turn  int
}

// run returns once the port has closed for good.
func (b *balancer) run() {
	for {
		conn, err := b.port.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(acceptPause)
		default:
			b.deal(conn)
		}
	}
}

func (b *balancer) deal(conn net.Conn) {
	for d := b.next(); d != nil; d = b.next() {
		select {
		case d.conns <- conn:
			return
		case <-d.closed:
		}
	}
	fault.Reset(conn)
}

func (b *balancer) next() *door {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.doors) == 0 {
		return nil
	}
	b.turn++
	return b.doors[b.turn%len(b.doors)]
}

// open returns the listener of an instance, which is in rotation until it is closed.
func (b *balancer) open() net.Listener {
	b.mu.Lock()
	defer b.mu.Unlock()
	d := &door{balancer: b, conns: make(chan net.Conn), closed: make(chan struct{})}
	b.doors = append(b.doors, d)
	b.port.Refuse(false)
	return d
}

type door struct {
	balancer *balancer
	conns    chan net.Conn
	closed   chan struct{}
}

func (d *door) Addr() net.Addr { return d.balancer.port.Addr() }

func (d *door) Accept() (net.Conn, error) {
	select {
	case conn := <-d.conns:
		return conn, nil
	case <-d.closed:
		return nil, net.ErrClosed
	}
}

func (d *door) Close() error {
	b := d.balancer
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.Index(b.doors, d); i >= 0 {
		b.doors = slices.Delete(b.doors, i, i+1)
		b.port.Refuse(len(b.doors) == 0)
		close(d.closed)
	}
	return nil
}

// Reopen brings an instance back into rotation after an outage at the socket.
func (d *door) Reopen() (net.Listener, error) { return d.balancer.open(), nil }
