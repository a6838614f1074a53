package report

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"time"

	"stormwatch/internal/output/internal/format"
	"stormwatch/model"
	"stormwatch/model/observe"
)

type junitTotals struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Time     string `xml:"time,attr"`
}

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	junitTotals
	Suite junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	junitTotals
	Cases  []junitCase `xml:"testcase"`
	Output string      `xml:"system-out,omitempty"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Message string         `xml:"message,attr"`
	Type    observe.Result `xml:"type,attr"`
	Text    string         `xml:",chardata"`
}

// Drill is how a drill ended.
type Drill struct {
	Name string
	// Verdict is nil for a drill that did not finish.
	Verdict   *observe.Verdict
	Took      time.Duration
	Simulated bool
}

// JUnit writes a drill's verdict with a test case for each check. An inconclusive check is an error and
// not a skip, because CI shows a skip as green. So is a nil verdict, that of a drill that did not finish.
func (d Drill) JUnit(w io.Writer) error {
	suite := junitSuite{junitTotals: junitTotals{Name: model.Plain(d.Name), Time: fmt.Sprintf("%.3f", d.Took.Seconds())}}
	if d.Simulated { // in the name, which is all that some CI systems show
		suite.Name, suite.Output = suite.Name+" (simulated)", format.Simulated
	}
	for _, check := range casesOf(d.Verdict) {
		c := junitCase{Name: model.Plain(check.Name), Class: "stormwatch." + suite.Name}
		said := model.Plain(check.Measured)
		if check.Limit != "" {
			said += " (limit: " + model.Plain(check.Limit) + ")"
		}
		switch check.Outcome {
		case observe.Pass:
			c.Output = said
		case observe.Fail:
			c.Failure = &junitProblem{said, observe.Fail, said}
			suite.Failures++
		default:
			c.Error = &junitProblem{said, observe.Inconclusive, said}
			suite.Errors++
		}
		suite.Cases = append(suite.Cases, c)
	}
	suite.Tests = len(suite.Cases)
	document, err := xml.MarshalIndent(junitSuites{junitTotals: suite.junitTotals, Suite: suite}, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, document)
	}
	return err
}

// casesOf adds a case for the verdict itself when no check accounts for it.
func casesOf(verdict *observe.Verdict) []observe.Check {
	v := cmp.Or(verdict, &observe.Verdict{Outcome: observe.Inconclusive})
	if slices.ContainsFunc(v.Checks, func(c observe.Check) bool { return c.Outcome == v.Outcome }) {
		return v.Checks
	}
	return append(slices.Clip(v.Checks), observe.Check{Name: "verdict", Measured: "the drill's outcome is " + string(v.Outcome), Outcome: v.Outcome})
}
