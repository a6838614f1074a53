//go:build unix

package fleet

import "syscall"

var (
	outOfFiles = []syscall.Errno{syscall.EMFILE, syscall.ENFILE}
	outOfPorts = []syscall.Errno{syscall.EADDRNOTAVAIL, syscall.EADDRINUSE, syscall.ENOBUFS, syscall.ENOMEM}
)

// fileLimit reads the soft limit, which Go has already raised as far as it may.
func fileLimit() (limit uint64, known bool) {
	var files syscall.Rlimit
	err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files)
	return files.Cur, err == nil
}
