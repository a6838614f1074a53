package fleet

import (
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// tcpConn never waits once it is parked. crypto/tls carries on after a temporary error, so it works above.
type tcpConn struct {
	// TCPConn is nil for a socket that a poller opened.
	*net.TCPConn
	poller *poller
	fd     int32
	// reads is how many are allowed until the poller's next event, so that a busy stream cannot starve the rest.
	reads int8
	// connecting is set until such a socket has taken the request.
	connecting bool
}

func (t *tcpConn) Read(p []byte) (int, error) {
	if t.poller == nil {
		return t.TCPConn.Read(p)
	}
	if t.reads == 0 {
		return 0, unix.EAGAIN
	}
	t.reads--
	switch n, err := unix.Read(int(t.fd), p); {
	case wouldBlock(err):
		return 0, unix.EAGAIN
	case err != nil:
		return 0, os.NewSyscallError("read", err)
	case n == 0:
		return 0, io.EOF
	default:
		return n, nil
	}
}

func wouldBlock(err error) bool { return errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) }

func (t *tcpConn) Write(p []byte) (sent int, _ error) {
	if t.poller == nil {
		return t.writeWaiting(p)
	}
	for deadline := time.Now().Add(writeTimeout); ; {
		n, err := unix.Write(int(t.fd), p[sent:])
		switch sent += max(n, 0); {
		case sent == len(p):
			return sent, nil
		case err != nil && !wouldBlock(err):
			return sent, os.NewSyscallError("write", err)
		case time.Now().After(deadline):
			return sent, os.ErrDeadlineExceeded
		}
		_, _ = unix.Poll([]unix.PollFd{{Fd: t.fd, Events: unix.POLLOUT}}, int(writeTimeout.Milliseconds())/10) // the next write tells
	}
}

func (t *tcpConn) SetLinger(seconds int) error {
	if t.TCPConn != nil {
		return t.TCPConn.SetLinger(seconds)
	}
	return unix.SetsockoptLinger(int(t.fd), unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1, Linger: int32(seconds)})
}

func (t *tcpConn) CloseRead() error {
	if t.TCPConn != nil {
		return t.TCPConn.CloseRead()
	}
	return unix.Shutdown(int(t.fd), unix.SHUT_RD)
}

func (t *tcpConn) Close() error {
	if t.TCPConn != nil {
		return t.TCPConn.Close()
	}
	return unix.Close(int(t.fd))
}

// unpark comes before a close, which takes the socket out of the kernel's set.
func (t *tcpConn) unpark() {
	if t.poller != nil {
		t.poller.set(t.fd, nil)
	}
}

// pollers hold connections without a goroutine each, whose stack would be most of an idle client's memory.
type pollers struct {
	each    []*poller
	running sync.WaitGroup
}

type poller struct {
	epoll *os.File
	fd    int
	mu    sync.Mutex
	calls map[int32]*call
}

// startPollers makes as many as the system allows, which may be none.
func startPollers() *pollers {
	ps := &pollers{}
	for range min(runtime.GOMAXPROCS(0), 16) {
		fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
		if err != nil {
			break
		}
		_ = unix.SetNonblock(fd, true) // so that Go waits for it as for a socket, and no thread is tied up
		p := &poller{epoll: os.NewFile(uintptr(fd), "epoll"), fd: fd, calls: map[int32]*call{}}
		ps.each = append(ps.each, p)
		ps.running.Go(p.run)
	}
	return ps
}

func (ps *pollers) stop() {
	if ps == nil {
		return
	}
	for _, p := range ps.each {
		p.epoll.Close()
	}
	ps.running.Wait()
}

// park has the call's bytes delivered as they come, and reports whether it could.
func (ps *pollers) park(c *call) (parked bool) {
	raw, err := c.socket.SyscallConn()
	if ps == nil || len(ps.each) == 0 || err != nil {
		return false
	}
	p, t := ps.each[c.number%len(ps.each)], &c.socket.tcpConn
	_ = raw.Control(func(fd uintptr) { t.fd = int32(fd) }) // it is open, and the client's lock keeps it so
	p.set(t.fd, c)
	if unix.EpollCtl(p.fd, unix.EPOLL_CTL_ADD, int(t.fd), &unix.EpollEvent{Events: unix.EPOLLIN, Fd: t.fd}) != nil {
		p.set(t.fd, nil)
		return false
	}
	t.poller = p
	return true
}

func (p *poller) set(fd int32, c *call) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c == nil {
		delete(p.calls, fd)
	} else {
		p.calls[fd] = c
	}
}

func (p *poller) run() {
	raw, _ := p.epoll.SyscallConn() // fails only for a nil file
	events, buffer := make([]unix.EpollEvent, 256), make([]byte, readSize)
	var ready int
	wait := func(fd uintptr) bool {
		ready, _ = unix.EpollWait(int(fd), events, 0)
		return ready != 0
	}
	for raw.Read(wait) == nil {
		for _, event := range events[:max(ready, 0)] {
			p.mu.Lock()
			c := p.calls[event.Fd]
			p.mu.Unlock()
			if c == nil {
				continue
			}
			c.mu.Lock()
			switch {
			case c.done:
			case c.socket.connecting:
				c.sendOnceConnected(unix.EPOLL_CTL_MOD)
			default:
				c.readParked(buffer)
			}
			c.mu.Unlock()
		}
	}
}

func (c *call) readParked(buffer []byte) {
	if c.socket.reads = 1; c.socket.secure != nil {
		c.socket.reads = 2 // a record's header and its body
	}
	for conn := c.socket.conn(); !c.done; {
		n, err := conn.Read(buffer)
		if wouldBlock(err) {
			c.take(buffer[:n], nil)
			return
		}
		c.take(buffer[:n], err)
	}
}
