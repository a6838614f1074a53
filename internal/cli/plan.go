package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"stormwatch/internal/drill"
	"stormwatch/internal/input"
	"stormwatch/internal/judge/plan"
	"stormwatch/internal/output/plain"
	"stormwatch/internal/policy"
)

const defaultDeployDrain = 10 * time.Second

type planFlags struct {
	question    plan.Question
	event       string
	settings    []string
	json, ascii bool
	print       string
}

func planCommand() *cobra.Command {
	p := planFlags{question: plan.Question{Pacing: policy.DefaultPacing()}}
	command := &cobra.Command{
		Use:   "plan --clients N --instances N --accept-rate N",
		Short: "Predict a storm, and rank what would shorten it",
		Long: `Simulate a restart, a deploy or the loss of a zone, and then each remedy. It opens no socket.

Exit codes: 0 answered, and any --within is met today; 1 it is not; 2 bad usage.`,
		Example: `  stormwatch plan --clients 400000 --instances 20 --accept-rate 300 --profile socket.io --event restart --within 2m
  stormwatch plan --clients 50000 --instances 4 --handshake-time 5ms --profile mine.yaml
  stormwatch plan --clients 50000 --instances 4 --accept-rate 200 --print 1 > remedy.yaml`,
		Args: cobra.NoArgs,
		RunE: p.run,
	}
	q, flags := &p.question, command.Flags()
	flags.SortFlags = false
	flags.IntVar(&q.Clients, "clients", 0, "clients with a stream before the event (required)")
	flags.IntVar(&q.Instances, "instances", 1, "instances of the server")
	flags.Float64Var(&q.Limits.AcceptRate, "accept-rate", 0, "streams that each instance admits a second; it sheds the rest")
	flags.StringVar(&q.ProfileName, "profile", policy.DefaultProfile, "how the clients retry: a `name or file`")
	flags.StringVar(&p.event, "event", string(plan.Restart), "`what` happens: "+strings.Join(plan.Events(), ", "))
	input.DurationFlag(flags, &q.Within, "within", "limit on the time to recover: find the least change that meets it, and exit 1 unless today does")
	flags.BoolVar(&p.json, "json", false, "print one object")
	flags.StringVar(&p.print, "print", "", "print the drill file of this `row`, or of today")
	flags.BoolVar(&p.ascii, "ascii", false, "draw without box and block characters")
	section(command, "More about the system", func() {
		flags.StringArrayVar(&p.settings, "set", nil, "override a profile `key=value`; repeatable")
		input.DurationFlag(flags, &q.Limits.HandshakeTime, "handshake-time", "time of an instance's one worker that each admission takes")
		flags.IntVar(&q.Limits.MaxStreams, "max-streams", 0, "cap on each instance's streams")
		input.TextFlag(flags, &q.Pacing.RetryAfter, "retry-after", "range", "wait asked of a shed client")
		input.TextFlag(flags, &q.Pacing.ShedWith, "shed-with", "status|retry", "shed with 503, or with 200 and a retry: field")
		input.TextFlag(flags, &q.Pacing.RetryHint, "retry-hint", "range", "retry: field sent as each stream opens")
		input.TextFlag(flags, &q.NetworkDelay, "network-delay", "range", "the clients' round-trip times, such as 20ms..200ms")
		input.DurationFlag(flags, &q.Down, "down", "how long an instance takes to restart")
		input.DurationFlag(flags, &q.Drain, "drain", "how long each instance drains in a deploy (default 10s)")
		flags.IntVar(&q.Zones, "zones", 3, "zones that the instances are spread over")
		flags.Uint64Var(&q.Seed, "seed", drill.DefaultSeed, "seed of every simulation")
	})
	return command
}

// complete checks the flags, and works out what they leave unsaid.
func (p *planFlags) complete(command *cobra.Command) (err error) {
	q, events := &p.question, plan.Events()
	i := slices.IndexFunc(events, func(name string) bool { return input.Key(name) == input.Key(p.event) })
	switch {
	case i < 0:
		return fmt.Errorf("--event: %w", input.Unknown("event", p.event, events))
	case p.json && p.print != "":
		return errors.New("--json and --print each say what to print: keep one")
	case q.Within == 0 && command.Flags().Changed("within"):
		return errors.New("--within needs a time above zero")
	}
	if q.Event = plan.Event(events[i]); q.Event == plan.Deploy && !command.Flags().Changed("drain") {
		q.Drain = defaultDeployDrain
	}
	if q.Profile, err = policy.LoadProfile(q.ProfileName); err != nil {
		return fmt.Errorf("--profile: %w", err)
	}
	if policy.IsProfileFile(q.ProfileName) { // a drill file that is printed may be saved anywhere
		if q.ProfileName, err = filepath.Abs(q.ProfileName); err != nil {
			return err
		}
	}
	if err := q.Profile.SetAll(p.settings); err != nil {
		return fmt.Errorf("--set: %w", err)
	}
	for _, setting := range p.settings {
		key, value, _ := strings.Cut(setting, "=")
		q.Overrides = append(q.Overrides, plan.Setting{Key: strings.TrimSpace(key), Value: strings.TrimSpace(value), OfClients: true})
	}
	return q.Validate()
}

// row is the one that --print names, where 0 is today.
func (p *planFlags) row() (int, error) {
	if p.print == "" || input.Key(p.print) == "today" {
		return 0, nil
	}
	row, err := input.Count(p.print)
	if err != nil {
		return 0, fmt.Errorf("--print: %q is not a row: use today, or the number of a remedy", p.print)
	}
	return row, nil
}

func (p *planFlags) run(command *cobra.Command, _ []string) error {
	row, err := p.row()
	if err := cmp.Or(err, p.complete(command)); err != nil {
		return err
	}
	answer, err := plan.Make(command.Context(), p.question, showProgress(command.ErrOrStderr()))
	if err != nil {
		return err
	}
	out := command.OutOrStdout()
	switch {
	case p.print != "":
		text, err := answer.DrillFile(row)
		if err != nil {
			return fmt.Errorf("--print: %w", err)
		}
		_, err = io.WriteString(out, text)
		return quitting(err)
	case p.json:
		err = json.NewEncoder(out).Encode(answer)
	default:
		_, err = io.WriteString(out, answer.Text(func(title string, values []float64, length time.Duration, dips bool) string {
			return plain.Chart{Title: title, Values: values, Length: length, Width: 78, Height: 5, Dips: dips, ASCII: p.ascii}.String()
		}))
	}
	if err = quitting(err); err == nil && answer.Within != nil && !answer.Within.Met {
		return exitError{code: exitFailed}
	}
	return err
}

// showProgress keeps to one line on a terminal, and leaves none behind.
func showProgress(stderr io.Writer) plan.Progress {
	onTerminal := term.IsTerminal(int(os.Stderr.Fd()))
	return func(done, total int) {
		line := fmt.Sprintf("simulating: %d of %d parts done", done, total)
		switch {
		case !onTerminal:
			fmt.Fprintln(stderr, line)
		case done < total:
			fmt.Fprint(stderr, "\r"+line)
		default:
			fmt.Fprint(stderr, "\r"+strings.Repeat(" ", len(line))+"\r")
		}
	}
}
