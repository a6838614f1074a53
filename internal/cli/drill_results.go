package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"stormwatch/internal/drill"
	"stormwatch/internal/output/report"
	"stormwatch/internal/run/recording"
	"stormwatch/internal/run/session"
	"stormwatch/model/observe"
)

// resultFlags name the files that a drill leaves behind.
type resultFlags struct{ junit, report string }

func (f *resultFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.junit, "junit", "", "write the verdict to this JUnit XML `file`")
	flags.StringVar(&f.report, "report", "", "write the run up in this .html or .md `file`")
}

type results struct {
	resultFlags
	name      string
	began     time.Time
	simulated bool
	page      report.File
	run       *report.Run
}

// prepare finds a bad path before the drill rather than after it.
func (f resultFlags) prepare(d *drill.Drill) (r *results, err error) {
	name := d.Name
	if err := f.reset(name); err != nil {
		return nil, err
	}
	r = &results{resultFlags: f, name: name, began: time.Now()}
	_, r.simulated = d.Simulated()
	if f.report != "" {
		if r.page, err = report.NewFile(f.report); err != nil {
			return nil, fmt.Errorf("--report: %w", err)
		}
		r.run = report.NewRun(name)
	}
	return r, nil
}

// reset keeps CI from taking an earlier run's files for this one's, however this one ends.
func (f resultFlags) reset(name string) error {
	err := (&results{resultFlags: f, name: name, began: time.Now()}).writeJUnit(nil)
	if _, unfit := report.NewFile(f.report); unfit != nil {
		return err
	}
	discard := os.Remove
	if link, _ := os.Readlink(f.report); link != "" {
		discard = func(path string) error { return os.Truncate(path, 0) }
	}
	if info, missing := os.Stat(f.report); missing == nil && info.Mode().IsRegular() {
		if kept := discard(f.report); kept != nil {
			err = errors.Join(err, fmt.Errorf("--report: %w", kept))
		}
	}
	return err
}

// resetNamedResults is reset for a command line that does not parse. Nothing has checked its paths, so it
// touches only a JUnit file that is named like one.
func resetNamedResults(args []string) {
	var f resultFlags
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.SetOutput(io.Discard)
	f.register(flags)
	_ = flags.Parse(args)
	if !strings.EqualFold(filepath.Ext(f.junit), ".xml") {
		f.junit = ""
	}
	if !recording.Is(f.junit) && !recording.Is(f.report) {
		_ = f.reset("drill")
	}
}

func (r *results) attach(s *session.Session) {
	if r.run != nil {
		s.OnSnapshot(r.run.Add)
	}
}

func (r *results) write(verdict *observe.Verdict) error {
	err := r.writeJUnit(verdict)
	if r.run != nil {
		err = errors.Join(err, r.page.Write(r.run, nil))
	}
	return err
}

func (r *results) writeJUnit(verdict *observe.Verdict) error {
	if r.junit == "" {
		return nil
	}
	var xml bytes.Buffer
	err := report.Drill{Name: r.name, Verdict: verdict, Took: time.Since(r.began), Simulated: r.simulated}.JUnit(&xml)
	if err == nil {
		err = os.WriteFile(r.junit, xml.Bytes(), 0o666)
	}
	if err != nil {
		return fmt.Errorf("--junit: %w", err)
	}
	return nil
}
