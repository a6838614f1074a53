package cli

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"stormwatch/internal/output/export"
	"stormwatch/internal/run/recording"
	"stormwatch/internal/run/session"
	"stormwatch/model"
)

// unattendedFlags are those of a watch that nobody is looking at.
type unattendedFlags struct {
	export, recordDir, recordLimit string

	listener net.Listener
	server   *http.Server
}

func (u *unattendedFlags) register(command *cobra.Command) {
	section(command, "Unattended", func() {
		flags := command.Flags()
		flags.StringVar(&u.export, "export", "", "serve /metrics, /snapshot.json and a read-only page at this `address`; a bare port is on loopback")
		flags.StringVar(&u.recordDir, "record-dir", "", "keep a recording of each storm in this `directory`, and resume from it after a restart")
		flags.StringVar(&u.recordLimit, "record-limit", "1GiB", "`size` past which the oldest of those recordings are removed")
	})
}

// open takes the port, and fills in a session's options. Call close even if it fails.
func (u *unattendedFlags) open(command *cobra.Command, d *display, o *session.Options) error {
	// Prometheus has the past itself, with the time in which no watch was running.
	resume := command.Flags().Lookup("prometheus").Value.String() == ""
	limit, err := humanize.ParseBytes(u.recordLimit)
	switch {
	case command.Flags().Changed("record-limit") && u.recordDir == "":
		return errors.New("--record-limit has no effect without --record-dir")
	case err != nil || limit < recording.MinDirectoryLimit || limit > humanize.EiByte:
		return fmt.Errorf("--record-limit %q is not a size from 1MB up: write it like 500MB or 2GiB", u.recordLimit)
	}
	o.Storms = session.StormRecordings{Dir: u.recordDir, Limit: int64(limit), Resume: resume, Began: func(path string) {
		if !d.screen {
			fmt.Fprintln(command.ErrOrStderr(), "recording the storm to", model.Plain(path))
		}
	}}
	d.sparse = u.export != "" || u.recordDir != ""
	if u.export != "" {
		u.listener, err = listen(command.Context(), "--export", u.export)
	}
	return err
}

// serve starts the export, if there is one.
func (u *unattendedFlags) serve(command *cobra.Command, run *live) {
	if u.listener == nil {
		return
	}
	handler := export.New()
	handler.Recording = run.Recording
	run.OnSnapshot(handler.Add)
	u.server = &http.Server{Handler: handler, ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute}
	go func() {
		if err := u.server.Serve(u.listener); !errors.Is(err, http.ErrServerClosed) {
			run.Warn(fmt.Errorf("--export has stopped: %w", err))
		}
	}()
	out := command.OutOrStdout()
	if run.display.json {
		out = command.ErrOrStderr()
	}
	fmt.Fprintf(out, "export http://%s\n", u.listener.Addr())
}

func (u *unattendedFlags) close() {
	switch {
	case u.server != nil:
		_ = u.server.Close() // nothing is left to lose
	case u.listener != nil:
		_ = u.listener.Close()
	}
}
