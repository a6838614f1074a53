package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/pflag"

	"stormwatch/internal/output/report"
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
	name  string
	began time.Time
	page  report.File
	run   *report.Run
}

// prepare finds a bad path before the drill rather than after it.
func (f resultFlags) prepare(name string) (r *results, err error) {
	r = &results{resultFlags: f, name: name, began: time.Now()}
	if f.report != "" {
		if r.page, err = report.NewFile(f.report); err != nil {
			return nil, fmt.Errorf("--report: %w", err)
		}
		r.run = report.NewRun(name)
	}
	// If we are killed, CI must not find the green file of an earlier run.
	return r, r.writeJUnit(nil)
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
	err := report.JUnit(&xml, r.name, verdict, time.Since(r.began))
	if err == nil {
		err = os.WriteFile(r.junit, xml.Bytes(), 0o666)
	}
	if err != nil {
		return fmt.Errorf("--junit: %w", err)
	}
	return nil
}
