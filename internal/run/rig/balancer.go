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

// balancer assigns the connections of one address round-robin to its open backends, and to its stand-in
// while there is none. It hands over the socket itself, so a stream costs one file and its reset is a real one.
type balancer struct {
	port *fault.Port
	// standIn is nil if connections are refused while no backend is open.
	standIn *backend

	mu       sync.Mutex
	backends []*backend
	turn     int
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
			b.assign(conn)
		}
	}
}

func (b *balancer) assign(conn net.Conn) {
	for l := b.next(); l != nil; l = b.next() {
		select {
		case l.conns <- conn:
			return
		case <-l.closed:
			if l == b.standIn {
				fault.Reset(conn)
				return
			}
		}
	}
	fault.Reset(conn)
}

func (b *balancer) next() *backend {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.backends) == 0 {
		return b.standIn
	}
	b.turn++
	return b.backends[b.turn%len(b.backends)]
}

// open returns the listener of an instance, which is in rotation until it is closed.
func (b *balancer) open() net.Listener {
	b.mu.Lock()
	defer b.mu.Unlock()
	l := b.newBackend()
	b.backends = append(b.backends, l)
	b.port.Refuse(false)
	return l
}

func (b *balancer) newBackend() *backend {
	return &backend{balancer: b, conns: make(chan net.Conn), closed: make(chan struct{})}
}

type backend struct {
	balancer *balancer
	conns    chan net.Conn
	closed   chan struct{}
	closing  sync.Once
}

func (l *backend) Addr() net.Addr { return l.balancer.port.Addr() }

func (l *backend) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *backend) Close() error {
	b := l.balancer
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.Index(b.backends, l); i >= 0 {
		b.backends = slices.Delete(b.backends, i, i+1)
		b.port.Refuse(len(b.backends) == 0 && b.standIn == nil)
	}
	l.closing.Do(func() { close(l.closed) })
	return nil
}

// Reopen brings an instance back into rotation after an outage at the socket.
func (l *backend) Reopen() (net.Listener, error) { return l.balancer.open(), nil }
