package auditor

import (
	"os"
	"syscall"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// ownGroup also has the kernel end the command if we are killed.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// AdoptOrphans makes this process the parent of whatever leaves a command's group, as a daemon does. The
// function that it returns ends every child of this process, so it is for a program that only audits.
func AdoptOrphans() (endAll func()) {
	if unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != nil {
		return func() {}
	}
	return func() {
		// The children of each that is ended come to us in turn.
		for found := true; found; {
			found = false
			all, _ := procfs.AllProcs()
			for _, p := range all {
				if stat, err := p.Stat(); err == nil && stat.PPID == os.Getpid() && syscall.Kill(p.PID, syscall.SIGKILL) == nil {
					_, _ = syscall.Wait4(p.PID, nil, 0, nil)
					found = true
				}
			}
		}
	}
}
