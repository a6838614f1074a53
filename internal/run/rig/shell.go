package rig

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

const (
	// keptOutput is how much of the end of a command's output is kept.
	keptOutput = 64 << 10
	// An output file that grows past maxOutput is emptied.
	maxOutput = 16 << 20
)

// CommandError is a command of the user's that failed. Its text has neither the line nor the output, as it
// is shown and recorded, and both can hold secrets.
type CommandError struct {
	// Output is the last whole lines that the command wrote.
	Output string
	cause  error
}

func (e *CommandError) Error() string { return e.cause.Error() }
func (e *CommandError) Unwrap() error { return e.cause }

// Shell runs a command line of the user's until it ends or ctx does. A failure with output to show is a [*CommandError].
func Shell(ctx context.Context, line string) error {
	// A file and not a pipe: a server that the command leaves running has to outlive us.
	output, err := createOutput()
	if err != nil {
		return shell(ctx, line).Run() // with nowhere to write, the output is lost
	}
	defer output.close()
	cmd := shell(ctx, line)
	cmd.Stdout, cmd.Stderr = output.file, output.file
	ended := make(chan error)
	go func() { ended <- cmd.Run() }()
	for trim := time.Tick(100 * time.Millisecond); ; {
		select {
		case <-trim:
			output.trim()
		case err := <-ended:
			if _, exited := errors.AsType[*exec.ExitError](err); exited && ctx.Err() != nil {
				err = fmt.Errorf("the command was stopped: %w", context.Cause(ctx))
			}
			if err == nil {
				return nil
			}
			return &CommandError{Output: cmp.Or(output.tail(), output.trimmed), cause: err}
		}
	}
}

// outputFile is a temporary file that a command appends to.
type outputFile struct {
	file *os.File
	// trimmed is its tail from before it was last emptied.
	trimmed string
}

func createOutput() (*outputFile, error) {
	name := filepath.Join(os.TempDir(), "stormwatch-"+rand.Text())
	file, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o600)
	_ = os.Remove(name) // Windows cannot while it is open, and close tries again
	return &outputFile{file: file}, err
}

func (o *outputFile) close() {
	_ = o.file.Close()
	_ = os.Remove(o.file.Name())
}

func (o *outputFile) size() int64 {
	info, err := o.file.Stat()
	if err != nil {
		return 0
	}
	return info.Size()
}

func (o *outputFile) trim() {
	if o.size() > maxOutput {
		o.trimmed = o.tail()
		_ = o.file.Truncate(0)
	}
}

// tail leaves out a line whose start is lost, as half of a secret could not be masked.
func (o *outputFile) tail() string {
	from := max(0, o.size()-keptOutput)
	data, _ := io.ReadAll(io.NewSectionReader(o.file, from, keptOutput))
	if from > 0 || o.trimmed != "" {
		_, data, _ = bytes.Cut(data, []byte("\n"))
	}
	return string(data)
}
