package fleet

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"sync/atomic"
	"time"

	"stormwatch/model/observe"
)

const (
	maxHeaderBytes = 256 << 10
	// A timeout that is noticed later than this is not believed without a second look.
	stall = 100 * time.Millisecond
)

var (
	errCut            = errors.New("dropped by the fleet")
	errHeaderTooLarge = errors.New("the answer's headers are larger than 256 KiB")
)

// socket is one connection. It times the silences between bytes, and can be cut from another goroutine.
type socket struct {
	tcp *net.TCPConn
	// conn is tcp, or TLS over it.
	conn net.Conn
	how  atomic.Pointer[observe.Outcome]
	// err is the latest read's, which the decoders above may hide or reword.
	err error
	// While inHeader, at most allowance more bytes are read.
	inHeader  bool
	allowance int

	// These are set once the socket carries a stream. Until then the request's one deadline holds.
	lastByte         time.Time
	timeout, silence time.Duration
	// alarm, if set, is called when a read is still waiting at alarmAt. The read then goes on.
	alarm   func()
	alarmAt time.Time
}

// cut makes reading fail from now on, for the given reason.
func (w *socket) cut(how observe.Outcome) {
	if w.how.CompareAndSwap(nil, &how) {
		_ = w.tcp.SetReadDeadline(time.Unix(1, 0)) // fails only if the socket is closed already
	}
}

// cutAs returns the reason given to cut, or "".
func (w *socket) cutAs() observe.Outcome {
	if how := w.how.Load(); how != nil {
		return *how
	}
	return ""
}

// carryStream swaps the request's deadline for a limit on silence, or for none if that is 0.
func (w *socket) carryStream(now time.Time, timeout time.Duration) {
	w.lastByte, w.timeout = now, timeout
	_ = w.tcp.SetWriteDeadline(time.Time{}) // a closed socket fails its next read
}

func (w *socket) Read(p []byte) (n int, err error) {
	if w.inHeader && w.allowance <= 0 {
		w.err = errHeaderTooLarge
		return 0, w.err
	}
	n, w.err = w.read(p)
	for w.alarm != nil && errors.Is(w.err, os.ErrDeadlineExceeded) && n == 0 {
		alarm := w.alarm
		w.alarm = nil
		alarm()
		n, w.err = w.read(p)
	}
	w.allowance -= n
	if !w.lastByte.IsZero() {
		now := time.Now()
		if w.silence = max(w.silence, now.Sub(w.lastByte)); n > 0 {
			w.lastByte = now
		}
	}
	return n, w.err
}

func (w *socket) read(p []byte) (int, error) {
	if w.lastByte.IsZero() {
		return w.readUnlessCut(p)
	}
	var deadline time.Time
	if w.timeout > 0 {
		deadline = w.lastByte.Add(w.timeout)
	}
	if w.alarm != nil && (deadline.IsZero() || w.alarmAt.Before(deadline)) {
		deadline = w.alarmAt
	}
	_ = w.tcp.SetReadDeadline(deadline) // a closed socket fails the read
	n, err := w.readUnlessCut(p)
	if n == 0 && errors.Is(err, os.ErrDeadlineExceeded) && time.Since(deadline) > stall {
		// The fleet itself was stopped or starved, and bytes may have come in good time.
		_ = w.tcp.SetReadDeadline(time.Now().Add(stall))
		return w.readUnlessCut(p)
	}
	return n, err
}

// readUnlessCut follows each change of the deadline, so that a cut's own is never overwritten unnoticed.
func (w *socket) readUnlessCut(p []byte) (int, error) {
	if w.how.Load() != nil {
		return 0, errCut
	}
	n, err := w.conn.Read(p)
	if err != nil && w.how.Load() != nil {
		err = errCut
	}
	return n, err
}

// close ends the connection, gently or with a reset. A reset leaves no port waiting to be reused, which
// would make each later connection cost several times the CPU.
func (w *socket) close(gently bool) {
	if gently {
		w.conn.Close()
		return
	}
	_ = w.tcp.SetLinger(0) // fails only if the socket is closed already
	w.tcp.Close()
}

// dialer opens the fleet's connections.
type dialer struct {
	// sources has one element for each source address, or one for the system's choice.
	sources []net.Dialer
	tls     tls.Config
	ctx     context.Context
	abort   context.CancelFunc
}

func newDialer(config Config) *dialer {
	d := &dialer{tls: tls.Config{RootCAs: config.RootCAs, NextProtos: []string{"http/1.1"}}}
	d.ctx, d.abort = context.WithCancel(context.Background())
	// No TCP keep-alive: it would notice a dead stream for a profile that has no way to.
	for _, address := range config.SourceAddresses {
		local := &net.TCPAddr{IP: address.AsSlice(), Zone: address.Zone()}
		d.sources = append(d.sources, net.Dialer{KeepAlive: -1, LocalAddr: local, Control: sharePorts})
	}
	if d.sources == nil {
		d.sources = []net.Dialer{{KeepAlive: -1}}
	}
	return d
}

// dial connects the client to a place. Nothing can be read or written after the deadline.
func (c *client) dial(to *dialTarget, deadline time.Time) (*socket, error) {
	d := c.fleet.dialer
	source := d.sources[c.number%len(d.sources)]
	source.Deadline = deadline
	conn, err := source.DialContext(d.ctx, "tcp", to.address)
	if err != nil {
		return nil, err
	}
	w := &socket{conn: conn}
	w.tcp, _ = conn.(*net.TCPConn)
	_ = conn.SetDeadline(deadline) // cannot fail on an open connection
	c.use(w)
	if !to.secure {
		return w, nil
	}
	config := d.tls.Clone()
	config.ServerName = to.url.Hostname()
	secured := tls.Client(conn, config)
	if err := secured.HandshakeContext(d.ctx); err != nil {
		c.hangUp(w)
		return nil, err
	}
	w.conn = secured
	return w, nil
}

// hangUp closes the client's connection. Only a clean end of its own is worth the cost of a gentle one.
func (c *client) hangUp(w *socket) {
	c.use(nil)
	w.close(w.cutAs() == observe.Closed || w.cutAs() == observe.Left)
}
