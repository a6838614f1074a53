package fleet

import (
	"syscall"

	"golang.org/x/sys/windows"
)

var (
	outOfFiles = []syscall.Errno{windows.WSAEMFILE}
	outOfPorts = []syscall.Errno{windows.WSAEADDRINUSE, windows.WSAENOBUFS}
)

func fileLimit() (limit uint64, known bool) { return 0, false }
