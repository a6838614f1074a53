//go:build !linux

package fleet

import "syscall"

func portsPerAddress() (ports int, known bool) { return 0, false }

func sharePorts(_, _ string, _ syscall.RawConn) error { return nil }
