package fleet

import (
	"errors"
	"net/netip"
	"os"

	"stormwatch/model/observe"

	"golang.org/x/sys/unix"
)

// connect opens a call's socket straight in a poller, and reports whether it did. That spares the goroutine
// and the second registration that net.Dialer takes, which are a quarter of a reconnect's CPU. It is for plain
// HTTP/1.1 to a known address: look-ups, TLS and any failure to begin are left to the dialer.
func (ps *pollers) connect(c *call) bool {
	r := c.request
	if ps == nil || len(ps.each) == 0 || r.to.secure || r.endpoint.http2 || r.endpoint.overTCP() {
		return false
	}
	to, known := r.to.literal, r.to.literal.IsValid()
	if !known {
		if to, known = r.to.answers.take(); !known {
			return false
		}
	}
	var source netip.Addr
	if sources := c.fleet.config.SourceAddresses; len(sources) > 0 {
		source = sources[c.number%len(sources)]
	}
	fd, ok := beginConnect(source, to, c.fleet.config.webSocket())
	if !ok {
		return false
	}
	p := ps.each[c.number%len(ps.each)]
	c.socket = &socket{tcpConn: tcpConn{poller: p, fd: int32(fd), connecting: true}}
	p.set(int32(fd), c)
	c.sendOnceConnected(unix.EPOLL_CTL_ADD)
	return true
}

func beginConnect(source netip.Addr, to netip.AddrPort, converses bool) (fd int, ok bool) {
	family := unix.AF_INET6
	if to.Addr().Is4() {
		family = unix.AF_INET
	}
	if source.Zone() != "" || to.Addr().Zone() != "" {
		return 0, false
	}
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, false
	}
	if converses {
		_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1) // as the dialer does; it only saves time
	}
	if source.IsValid() {
		_ = unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_BIND_ADDRESS_NO_PORT, 1) // see sharePorts
		err = unix.Bind(fd, sockaddr(netip.AddrPortFrom(source, 0)))
	}
	if err == nil {
		err = unix.Connect(fd, sockaddr(to))
	}
	if err != nil && !errors.Is(err, unix.EINPROGRESS) {
		unix.Close(fd)
		return 0, false
	}
	return fd, true
}

func sockaddr(address netip.AddrPort) unix.Sockaddr {
	if address.Addr().Is4() {
		return &unix.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())}
	}
	return &unix.SockaddrInet6{Addr: address.Addr().As16(), Port: int(address.Port())}
}

// sendOnceConnected tries to send the request, which also finds out how the connect went, and tells the
// poller what to wait for next.
func (c *call) sendOnceConnected(operation int) {
	t, request := &c.socket.tcpConn, c.compose(c.request)
	events := uint32(unix.EPOLLIN)
	switch sent, err := unix.Write(int(t.fd), request); {
	case wouldBlock(err):
		events = unix.EPOLLOUT
	case err != nil && !c.request.to.literal.IsValid():
		// The name may have other addresses, which a real client would try next.
		c.request.to.answers.forget()
		c.socket.close(false)
		c.socket = nil
		c.fleet.busy.Go(c.connect)
		return
	case err != nil:
		c.handler.ended(os.NewSyscallError("connect", err))
		return
	default:
		if t.connecting = false; sent < len(request) {
			c.write(request[sent:])
		}
	}
	if err := unix.EpollCtl(t.poller.fd, operation, int(t.fd), &unix.EpollEvent{Events: events, Fd: t.fd}); err != nil {
		c.handler.ended(&refusal{outcome: observe.Local, reason: "the fleet cannot watch another socket: " + err.Error()})
	}
}
