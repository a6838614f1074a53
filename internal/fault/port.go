package fault

import (
	"errors"
	"net"
	"sync"
	"syscall"
	"time"
)

const (
	reopenInterval = 50 * time.Millisecond
	// starvedFor outlasts net/http's longest pause between accepts that fail.
	starvedFor = 2 * time.Second
)

// port is a listener that can close, so that the kernel refuses connections, and come back on the same address.
type port struct {
	address net.Addr

	mu       sync.Mutex
	changed  sync.Cond
	listener net.Listener // nil while connections are refused
	refusing bool
	closed   bool
	// starvedAt is when an accept last failed for want of a file.
	starvedAt time.Time
}

func newPort(listener net.Listener) *port {
	p := &port{address: listener.Addr(), listener: listener}
	p.changed.L = &p.mu
	return p
}

func (p *port) Addr() net.Addr { return p.address }

func (p *port) Accept() (net.Conn, error) {
	for {
		listener := p.await()
		if listener == nil {
			return nil, net.ErrClosed
		}
		conn, err := listener.Accept()
		if err == nil {
			return &socket{Conn: conn}, nil
		}
		if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
			p.mu.Lock()
			p.starvedAt = time.Now()
			p.mu.Unlock()
		}
		if p.await() == listener {
			return nil, err
		}
	}
}

// await returns the listener as soon as there is one, or nil once the port has closed for good.
func (p *port) await() net.Listener {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.listener == nil && !p.closed {
		p.changed.Wait()
	}
	return p.listener
}

func (p *port) starved() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Since(p.starvedAt) < starvedFor
}

func (p *port) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.sync()
	return nil
}

func (p *port) refuse(refusing bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refusing = refusing
	p.sync()
}

func (p *port) sync() {
	defer p.changed.Broadcast()
	switch wanted := !p.refusing && !p.closed; {
	case !wanted && p.listener != nil:
		_ = p.listener.Close()
		p.listener = nil
	case wanted && p.listener == nil:
		listener, err := net.Listen(p.address.Network(), p.address.String())
		if err == nil {
			p.listener = listener
			return
		}
		// A client on this machine can be given the free port for a connection of its own.
		time.AfterFunc(reopenInterval, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.sync()
		})
	}
}
