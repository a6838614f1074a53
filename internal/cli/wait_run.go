package cli

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"stormwatch/internal/judge/gate"
	"stormwatch/internal/output/plain"
	"stormwatch/internal/run/session"
	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

const (
	// A wait in which nothing changes still shows a sign of life this often.
	progressEvery = 10 * time.Second
	// With less of a past than this, the range after a deploy is often too wide to decide on.
	learnFor = 15 * time.Second
	// An interrupted deploy command has this long to end before it is killed.
	deployGrace = 10 * time.Second
)

// waiting is one run of wait: the baseline, the deploy's command, and then the gate.
type waiting struct {
	*wait
	command *cobra.Command
	session *session.Session
	feed    *session.Feed
	started time.Time

	// shown is the latest line of progress, and warned the latest warning.
	shown, warned string
	shownAt       time.Time
}

func (w *waiting) perform(ctx context.Context) error {
	since := w.started
	if len(w.deploy) > 0 {
		if err := w.learn(ctx); err != nil {
			return err
		}
		if err := w.runDeploy(ctx); err != nil {
			return err
		}
		since = w.session.Now()
	}
	ruling, err := w.follow(ctx, gate.New(w.condition, since).Judge, "waiting", "done")
	if err != nil || ruling.Result == observe.Pass {
		return err
	}
	if !w.condition.StreamsOnly {
		nameStale(w.command.OutOrStdout(), w.feed)
	}
	if ruling.Result == observe.Inconclusive {
		return exitError{exitUnmeasured, fmt.Errorf("could not measure within %s: %s", w.timeout, ruling.Reason)}
	}
	goal := "converged"
	if w.condition.Recovered > 0 {
		goal = "recovered"
	}
	return exitError{exitFailed, fmt.Errorf("not %s within %s: %s", goal, w.timeout, ruling.Reason)}
}

// learn returns once there is a baseline to measure the deploy from.
func (w *waiting) learn(ctx context.Context) error {
	baseline := func(s *view.Snapshot) gate.Ruling { return w.condition.Baseline(s, min(learnFor, w.timeout/2)) }
	ruling, err := w.follow(ctx, baseline, "learning", "baseline")
	switch {
	case err != nil:
		return err
	case ruling.Result != observe.Pass:
		return exitError{exitUnmeasured, fmt.Errorf("the command was not run, because there was no baseline within %s: %s", w.timeout, ruling.Reason)}
	}
	if loss := gate.EarlierLoss(w.feed.Snapshot()); loss != "" && w.condition.Recovered > 0 {
		w.say("warning", loss)
		w.session.Observe(observe.Observation{AcceptLevel: true})
	}
	return nil
}

// runDeploy names only the program in what it prints and records, because its arguments can hold secrets.
func (w *waiting) runDeploy(ctx context.Context) error {
	deploy := exec.CommandContext(ctx, w.deploy[0], w.deploy[1:]...)
	deploy.Stdin, deploy.Stdout, deploy.Stderr = w.command.InOrStdin(), w.command.OutOrStdout(), w.command.ErrOrStderr()
	deploy.WaitDelay = deployGrace
	deploy.Cancel = func() error {
		if deploy.Process.Signal(syscall.SIGTERM) != nil { // Windows has no such signal
			return deploy.Process.Kill()
		}
		return nil
	}
	w.say("running", model.Plain(w.deploy[0]))
	w.session.Observe(observe.Observation{Mark: "command started"})
	if err := deploy.Run(); err != nil {
		return exitError{exitFailed, fmt.Errorf("%s failed: %w", w.deploy[0], err)}
	}
	w.session.Observe(observe.Observation{Mark: "command ended"})
	return nil
}

// follow prints progress until a ruling passes or the timeout runs out, and returns the last ruling.
func (w *waiting) follow(ctx context.Context, judge func(*view.Snapshot) gate.Ruling, meanwhile, passed string) (gate.Ruling, error) {
	ctx, cancel := context.WithTimeout(ctx, w.timeout)
	defer cancel()
	ruling := gate.Ruling{Result: observe.Inconclusive, Reason: "no source has answered yet"}
	for {
		select {
		case s := <-w.feed.Snapshots():
			if w.needsPreset = w.needsPreset && !gate.HasServerVersion(s); w.needsPreset && gate.ServersLackVersion(s) {
				return ruling, errNoRightVersion
			}
			if s.Warning != w.warned {
				w.warned = s.Warning
				w.say("warning", s.Warning)
			}
			if ruling = judge(s); ruling.Result == observe.Pass {
				w.say(passed, ruling.Reason)
				return ruling, nil
			}
			if ruling.Reason != w.shown || s.Time.Sub(w.shownAt) >= progressEvery {
				w.shown, w.shownAt = ruling.Reason, s.Time
				w.say(meanwhile, ruling.Reason)
			}
		case <-ctx.Done():
			if w.needsPreset {
				return ruling, fmt.Errorf("%s\n%w", ruling.Reason, errNoRightVersion)
			}
			return ruling, nil
		}
	}
}

func (w *waiting) say(word, text string) {
	fmt.Fprintf(w.command.OutOrStdout(), "%6s  %s: %s\n", observe.ToMillis(w.session.Now().Sub(w.started)), word, text)
}

func nameStale(out io.Writer, feed *session.Feed) {
	const named = 50
	c := feed.Snapshot().Clients
	if c.Reference == nil || c.Converged == c.Total {
		return
	}
	var stale []view.Client
	for _, row := range feed.Clients(view.ClientQuery{Sort: view.ByStatus, Reach: named / 2}).Rows {
		if row.Status != view.Converged {
			stale = append(stale, row)
		}
	}
	fmt.Fprintln(out, "not converged:")
	_ = plain.Stale(out, stale, c.Total-c.Converged) // the exit code still tells, if nobody reads this
}
