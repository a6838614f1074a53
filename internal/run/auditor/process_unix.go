//go:build unix

package auditor

import (
	"os"
	"syscall"
)

func terminate(leader *os.Process) bool { return syscall.Kill(-leader.Pid, syscall.SIGTERM) == nil }

func kill(leader *os.Process) { _ = syscall.Kill(-leader.Pid, syscall.SIGKILL) } // fails only if all have ended

// groupLives may be called once the leader has been waited for. It also waits for any orphans that have come to us.
func groupLives(leader *os.Process) bool {
	for {
		if pid, _ := syscall.Wait4(-leader.Pid, nil, syscall.WNOHANG, nil); pid <= 0 {
			return syscall.Kill(-leader.Pid, 0) == nil
		}
	}
}
