package auditor

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// terminate reports that a console program cannot be asked to end.
func terminate(*os.Process) bool { return false }

func kill(leader *os.Process) {
	_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(leader.Pid)).Run()
	_ = leader.Kill()
}

func groupLives(*os.Process) bool { return false }

// AdoptOrphans does nothing here: a process whose parent has exited is out of reach.
func AdoptOrphans() (endAll func()) { return func() {} }
