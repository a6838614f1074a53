//go:build !linux

package fleet

import "net"

type tcpConn struct{ *net.TCPConn }

func (t *tcpConn) Write(p []byte) (int, error) { return t.writeWaiting(p) }
func (*tcpConn) unpark()                       {}

// pollers would hold idle connections without goroutines, which only Linux has here.
type pollers struct{}

func startPollers() *pollers        { return nil }
func (*pollers) park(*call) bool    { return false }
func (*pollers) connect(*call) bool { return false }
func (*pollers) stop()              {}
