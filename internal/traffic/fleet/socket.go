package fleet

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"time"
)

// writeTimeout bounds a write that finds the socket's buffer full, which takes a server that has stopped reading.
const writeTimeout = time.Second

const readSize = 32 << 10

var readBuffers = sync.Pool{New: func() any { return new([readSize]byte) }}

// socket is one TCP connection, with TLS over it if secure is set.
type socket struct {
	tcpConn
	secure *tls.Conn
}

// conn carries the application's bytes.
func (s *socket) conn() net.Conn {
	if s.secure != nil {
		return s.secure
	}
	return &s.tcpConn
}

// close ends the connection, gently or with a reset. A reset leaves no port waiting to be reused, which
// would make each later connection cost several times the CPU.
func (s *socket) close(gently bool) {
	s.unpark()
	if gently {
		s.conn().Close()
		return
	}
	_ = s.SetLinger(0) // fails only if the socket is closed already
	s.Close()
}

func (t *tcpConn) writeWaiting(p []byte) (int, error) {
	_ = t.SetWriteDeadline(time.Now().Add(writeTimeout)) // a closed socket fails the write
	return t.TCPConn.Write(p)
}

// readOnGoroutine is the way to read that every system has: a goroutine for each connection.
func readOnGoroutine(read func([]byte) (int, error), c *call) {
	small := make([]byte, 512)
	for n, open := 0, true; open; {
		// A large buffer is borrowed only while bytes are pouring in, so an idle stream seldom holds one.
		var large *[readSize]byte
		buffer := small
		if n >= len(small) {
			large, _ = readBuffers.Get().(*[readSize]byte)
			buffer = large[:]
		}
		var err error
		n, err = read(buffer)
		c.mu.Lock()
		c.take(buffer[:n], err)
		open = !c.done
		c.mu.Unlock()
		if large != nil {
			readBuffers.Put(large)
		}
	}
}

// dialer opens the fleet's connections.
type dialer struct {
	// sources has one element for each source address, or one for the system's choice.
	sources []net.Dialer
	tls     securer
	ctx     context.Context
	abort   context.CancelFunc
}

func newDialer(config Config) *dialer {
	d := &dialer{tls: securer{roots: config.RootCAs, burst: max(500, config.size()/4)}}
	d.ctx, d.abort = context.WithCancel(context.Background())
	// No TCP keep-alive: it would notice a dead stream for a profile that has no way to.
	for _, address := range config.SourceAddresses {
		local := &net.TCPAddr{IP: address.AsSlice(), Zone: address.Zone()}
		d.sources = append(d.sources, net.Dialer{KeepAlive: -1, LocalAddr: local, Resolver: config.resolver, Control: sharePorts})
	}
	if d.sources == nil {
		d.sources = []net.Dialer{{KeepAlive: -1, Resolver: config.resolver}}
	}
	return d
}

// dial connects the nth client. alpn is what it offers to speak over TLS, if anything.
func (d *dialer) dial(n int, to *dialTarget, alpn string, deadline time.Time) (*socket, error) {
	source := d.sources[n%len(d.sources)]
	source.Deadline = deadline
	conn, err := d.connect(&source, to)
	if err != nil {
		return nil, err
	}
	s := &socket{}
	if s.TCPConn, _ = conn.(*net.TCPConn); !to.secure {
		return s, nil
	}
	defer d.tls.shookHands()
	s.secure = tls.Client(&recordReader{tcpConn: &s.tcpConn}, d.tls.config(to.url.Hostname(), alpn))
	_ = conn.SetReadDeadline(deadline) // cannot fail on an open connection
	if err := s.secure.HandshakeContext(d.ctx); err != nil {
		s.close(false)
		return nil, err
	}
	_ = conn.SetReadDeadline(time.Time{})
	return s, nil
}

// connect leaves to net.Dialer the choice among a name's addresses, unless recent connections have made it.
func (d *dialer) connect(source *net.Dialer, to *dialTarget) (net.Conn, error) {
	if address, ok := to.answers.take(); ok {
		if conn, err := source.DialContext(d.ctx, "tcp", address.String()); err == nil {
			return conn, nil
		}
		to.answers.forget()
	}
	began := time.Now()
	conn, err := source.DialContext(d.ctx, "tcp", to.address)
	if err == nil && !to.literal.IsValid() {
		remote, _ := conn.RemoteAddr().(*net.TCPAddr)
		to.answers.add(remote.AddrPort(), began)
	}
	return conn, err
}
