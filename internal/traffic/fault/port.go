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
	// outOfFilesFor outlasts net/http's longest pause between accepts that fail.
	outOfFilesFor = 2 * time.Second
)

// Port is a listener that can close, so that the kernel refuses connections, and come back on the same address.
type Port struct {
	address net.Addr
	reopen  func() (net.Listener, error)

	mu       sync.Mutex
	changed  sync.Cond
	listener net.Listener // nil while connections are refused
	refusing bool
	closed   bool
	// outOfFilesAt is when an accept last failed for want of a file.
	outOfFilesAt time.Time
	// reopenError is why it cannot come back, for as long as it tries.
	reopenError error
}

// NewPort takes over a listener. One that is not a socket of its own has a method Reopen, to come back by.
func NewPort(listener net.Listener) *Port {
	p := &Port{address: listener.Addr(), listener: listener}
	p.changed.L = &p.mu
	p.reopen = func() (net.Listener, error) { return net.Listen(p.address.Network(), p.address.String()) }
	if own, ok := listener.(interface{ Reopen() (net.Listener, error) }); ok {
		p.reopen = own.Reopen
	}
	return p
}

// Addr implements net.Listener.
func (p *Port) Addr() net.Addr { return p.address }

// Accept implements net.Listener.
func (p *Port) Accept() (net.Conn, error) {
	for {
		listener := p.await()
		if listener == nil {
			return nil, net.ErrClosed
		}
		conn, err := listener.Accept()
		if err == nil {
			if _, wrapped := conn.(*socket); !wrapped { // it may have come through another port
				conn = &socket{Conn: conn}
			}
			return conn, nil
		}
		if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
			p.mu.Lock()
			p.outOfFilesAt = time.Now()
			p.mu.Unlock()
		}
		if p.await() == listener {
			return nil, err
		}
	}
}

// await returns the listener as soon as there is one, or nil once the port has closed for good.
func (p *Port) await() net.Listener {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.listener == nil && !p.closed {
		p.changed.Wait()
	}
	return p.listener
}

func (p *Port) outOfFiles() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Since(p.outOfFilesAt) < outOfFilesFor
}

// Close implements net.Listener.
func (p *Port) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.sync()
	return nil
}

// Refuse closes the port, or opens it again.
func (p *Port) Refuse(refusing bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refusing = refusing
	p.sync()
}

func (p *Port) sync() {
	defer p.changed.Broadcast()
	p.reopenError = nil
	switch wanted := !p.refusing && !p.closed; {
	case !wanted && p.listener != nil:
		_ = p.listener.Close()
		p.listener = nil
	case wanted && p.listener == nil:
		listener, err := p.reopen()
		if err == nil {
			p.listener = listener
			return
		}
		p.reopenError = err
		// A client on this machine can be given the free port for a connection of its own.
		time.AfterFunc(reopenInterval, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.sync()
		})
	}
}
