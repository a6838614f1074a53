//go:build unix && !linux

package auditor

import "syscall"

func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// AdoptOrphans does nothing here: a process that leaves its command's group is out of reach.
func AdoptOrphans() (endAll func()) { return func() {} }
