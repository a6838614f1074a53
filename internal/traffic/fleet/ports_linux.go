package fleet

import (
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func portsPerAddress() (ports int, known bool) {
	text, err := os.ReadFile("/proc/sys/net/ipv4/ip_local_port_range")
	if err != nil {
		return 0, false
	}
	var low, high int
	_, err = fmt.Sscan(string(text), &low, &high)
	return high - low + 1, err == nil
}

// sharePorts puts off choosing a port from bind to connect, where it need be free only for that
// destination and is much cheaper to find.
func sharePorts(_, _ string, socket syscall.RawConn) error {
	return socket.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_BIND_ADDRESS_NO_PORT, 1) // without it the dial still works
	})
}
