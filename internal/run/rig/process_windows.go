package rig

import (
	"context"
	"os/exec"
	"syscall"
)

func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// shell prepares a command line, which cmd.exe has to get without Go's quoting.
func shell(ctx context.Context, line string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "cmd.exe")
	cmd.SysProcAttr = ownGroup()
	cmd.SysProcAttr.CmdLine = `cmd.exe /S /C "` + line + `"`
	return cmd
}
