package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"stormwatch/internal/drill"
	"stormwatch/internal/input"
	"stormwatch/internal/judge/plan"
	"stormwatch/internal/output/plain"
	"stormwatch/internal/policy"
	"stormwatch/internal/traffic/server"
)

const defaultDeployDrain = 10 * time.Second

type planFlags struct {
	question plan.Question
	clients  plan.ClientFlags
	event    string
	// system names the flags that describe the server and the event.
	system []string

	storm int
	past  pastFlags

	json, ascii bool
	print       string
}

func planCommand() *cobra.Command {
	defaults := server.DefaultConfig()
	p := planFlags{question: plan.Question{Limits: defaults.Limits, Pacing: defaults.Pacing.Pacing}}
	command := &cobra.Command{
		Use:   "plan [RECORDING]",
		Short: "Predict a storm or replay an incident, and rank what would shorten it",
		Long: `Simulate a restart, a deploy or the loss of a zone, and then each remedy.

Describe the system with flags, or give a recording or a past window: plan then measures the system
from a storm in it, and checks that its simulation matches what happened. Beside an incident, a flag
asks "would this have prevented it?".

Exit codes: 0 answered, and any --within is met; 1 it is not met; 2 bad usage; 3 cannot tell, as when
the simulation does not match the incident.`,
		Example: `  stormwatch plan storm.jsonl.gz
  stormwatch plan --prometheus prom:9090 --access-log access.log --from '2026-12-26 09:15' --to +30m
  stormwatch plan storm.jsonl.gz --accept-rate 50               # would this have prevented it?
  stormwatch plan --clients 400000 --instances 20 --accept-rate 300 --profile socket.io --event restart --within 2m
  stormwatch plan --accept-rate 200 --down 10s --while-down 502 --cohort clients=900,profile=socket.io --cohort clients=100,profile=eventsource
  stormwatch plan --clients 50000 --instances 4 --accept-rate 200 --print 1 > remedy.yaml`,
		Args: func(command *cobra.Command, args []string) error {
			if len(args) > 1 {
				return errors.New("give one recording, and choose a storm in it with --storm")
			}
			return p.past.refuseBeside(command, args)
		},
		RunE: p.run,
	}
	q, flags := &p.question, command.Flags()
	flags.SortFlags = false
	flags.IntVar(&p.storm, "storm", 0, "`number` of the incident's storm to replay (default: the worst)")
	input.DurationFlag(flags, &q.Within, "within", "limit on the time to recover: find the least change that meets it, and exit 1 if one is needed")
	flags.BoolVar(&p.json, "json", false, "print one object")
	flags.StringVar(&p.print, "print", "", "print the drill file of this `row`, of today, or of what-if")
	flags.BoolVar(&p.ascii, "ascii", false, "draw without box and block characters")
	flags.Uint64Var(&q.Seed, "seed", drill.DefaultSeed, "seed of every simulation")
	section(command, "The clients", func() {
		flags.IntVar(&q.Clients, "clients", 0, "clients with a stream before the event")
		flags.Var(onlyProfile{&p.clients.Profile}, "profile", "how the clients retry: a `name or file` (default "+policy.DefaultProfile+")")
		flags.StringArrayVar(&p.clients.Settings, "set", nil, "override a profile `key=value`; repeatable")
		flags.StringArrayVar(&p.clients.Cohorts, "cohort", nil, "one kind of client, by a `list` such as name=old,clients=100,profile=fixed,visit=5m; repeatable")
	})
	p.system = append(section(command, "The servers and the event", func() { p.registerSystem(flags) }), "clients")
	p.registerPast(command)
	return command
}

func (p *planFlags) registerSystem(flags *pflag.FlagSet) {
	q := &p.question
	flags.IntVar(&q.Instances, "instances", 1, "instances of the server")
	flags.Float64Var(&q.Limits.AcceptRate, "accept-rate", 0, "streams that each instance accepts a second; it sheds the rest")
	flags.IntVar(&q.Limits.AcceptBurst, "accept-burst", 0, "streams that it accepts at once (default: a tenth of the rate, and at least 1)")
	input.DurationFlag(flags, &q.Limits.HandshakeTime, "handshake-time", "time that an instance's one worker spends on each stream that it accepts")
	input.DurationFlag(flags, &q.Limits.RefusalTime, "refusal-time", refusalTimeUsage)
	flags.IntVar(&q.Limits.MaxStreams, "max-streams", 0, "cap on each instance's streams")
	flags.IntVar(&q.Limits.Warmup.Streams, "warmup-streams", 0, "lower cap that a restarted instance begins with")
	input.DurationFlag(flags, &q.Limits.Warmup.Hold, "warmup-hold", "how long the cap stays there")
	flags.Float64Var(&q.Limits.Warmup.Rate, "warmup-rate", q.Limits.Warmup.Rate, "streams a second by which it then rises")
	input.TextFlag(flags, &q.Pacing.RetryAfter, "retry-after", "range", "wait asked of a shed client")
	input.TextFlag(flags, &q.Pacing.ShedWith, "shed-with", "status|retry", "shed with 503, or with 200 and a retry: field")
	input.TextFlag(flags, &q.Pacing.RetryHint, "retry-hint", "range", "retry: field sent as each stream opens")
	input.TextFlag(flags, &q.WhileDown, "while-down", whileDownValues, whileDownUsage)
	input.TextFlag(flags, &q.NetworkDelay, "network-delay", "range", "the clients' round-trip times, such as 20ms..200ms")
	flags.StringVar(&p.event, "event", string(plan.Restart), "`what` happens: "+strings.Join(plan.Events(), ", "))
	input.DurationFlag(flags, &q.Down, "down", "how long an instance takes to restart")
	input.DurationFlag(flags, &q.Drain, "drain", "how long each instance drains in a deploy (default 10s)")
	flags.IntVar(&q.Zones, "zones", 3, "zones that the instances are spread over")
}

// onlyProfile is a --profile that refuses a second one, which would otherwise win unnoticed.
type onlyProfile struct{ name *string }

func (v onlyProfile) String() string { return *v.name }
func (onlyProfile) Type() string     { return "string" }

func (v onlyProfile) Set(name string) error {
	if *v.name != "" {
		return fmt.Errorf("there is a --profile already. To mix clients, write --cohort clients=N,profile=%s --cohort clients=N,profile=%s", *v.name, name)
	}
	*v.name = name
	return nil
}

// complete checks the flags, and works out what they leave unsaid.
func (p *planFlags) complete(flags *pflag.FlagSet) error {
	q, events := &p.question, plan.Events()
	i := slices.IndexFunc(events, func(name string) bool { return input.Key(name) == input.Key(p.event) })
	switch {
	case i < 0:
		return fmt.Errorf("--event: %w", input.Unknown("event", p.event, events))
	case p.json && p.print != "":
		return errors.New("--json and --print each say what to print: keep one")
	case q.Within == 0 && flags.Changed("within"):
		return errors.New("--within needs a time above zero")
	case p.storm < 1 && flags.Changed("storm"):
		return errors.New("--storm counts from 1")
	}
	p.event, q.Event = events[i], plan.Event(events[i])
	if q.Event == plan.Deploy && !flags.Changed("drain") {
		return flags.Set("drain", defaultDeployDrain.String())
	}
	return nil
}

// row is the one that --print names.
func (p *planFlags) row() (int, error) {
	switch input.Key(p.print) {
	case "", "today":
		return plan.RowToday, nil
	case input.Key("what-if"):
		return plan.RowWhatIf, nil
	}
	row, err := input.Count(p.print)
	if err != nil {
		return 0, fmt.Errorf("--print: %q is not a row: use today, what-if, or the number of a remedy", p.print)
	}
	return row, nil
}

func (p *planFlags) answer(command *cobra.Command, args []string) (*plan.Answer, error) {
	if len(args) > 0 || p.past.given(command) != "" {
		return p.answerIncident(command, args)
	}
	switch {
	case p.storm > 0:
		return nil, errors.New("--storm chooses a storm of an incident: give a recording, or --prometheus URL --from TIME")
	case p.question.Clients == 0 && len(p.clients.Cohorts) == 0 && !command.Flags().Changed("clients"):
		return nil, errors.New("give a recording or a past window, or describe the system, as in --clients 5000 --instances 4 --accept-rate 100")
	}
	if err := p.clients.Describe(&p.question); err != nil {
		return nil, err
	}
	if err := p.question.Validate(); err != nil {
		return nil, err
	}
	return plan.Make(command.Context(), p.question, showProgress(command.ErrOrStderr()))
}

func (p *planFlags) run(command *cobra.Command, args []string) error {
	row, err := p.row()
	if err := cmp.Or(err, p.complete(command.Flags())); err != nil {
		return err
	}
	given := *p // a config file is for the sources, and changes nothing else
	answer, err := p.answer(command, args)
	if err != nil {
		return err
	}
	out := command.OutOrStdout()
	switch {
	case given.print != "":
		return printDrill(out, answer, row)
	case given.json:
		err = json.NewEncoder(out).Encode(answer)
	default:
		_, err = io.WriteString(out, answer.Text(p.chart))
	}
	switch err = quitting(err); {
	case err == nil && answer.Inconclusive():
		return exitError{code: exitUnmeasured}
	case err == nil && answer.Within != nil && !answer.Within.Met:
		return exitError{code: exitFailed}
	}
	return err
}

func printDrill(out io.Writer, answer *plan.Answer, row int) error {
	if row != plan.RowToday && answer.Replay != nil && !answer.Replay.Matches {
		return exitError{exitUnmeasured, errors.New("the simulation does not match the incident, so only today has a drill: leave out --print to see why")}
	}
	text, err := answer.DrillFile(row)
	if err != nil {
		return fmt.Errorf("--print: %w", err)
	}
	_, err = io.WriteString(out, text)
	return quitting(err)
}

func (p *planFlags) chart(s plan.Series) string {
	chart := plain.Chart{Title: s.Title, Values: s.Values, Over: s.Over, Length: s.Length, Width: 78, Height: 5, Dips: s.Dips, ASCII: p.ascii}
	if s.Over != nil { // a dot has only whole rows to go by
		chart.Height = 12
	}
	return chart.String()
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
