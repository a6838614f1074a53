package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"stormwatch/internal/drill"
	"stormwatch/internal/input"
	"stormwatch/internal/policy"
	"stormwatch/model/observe"
	"stormwatch/ui"
)

// verdictShown is how long the dashboard stays up with the verdict, which then goes to the scrollback.
const verdictShown = 3 * time.Second

// The help of the flags that drill and plan share.
const (
	whileDownValues  = "refuse|hang|STATUS"
	whileDownUsage   = "what the proxy answers while no instance is up; 200 sends a retry: field"
	refusalTimeUsage = "time that an instance's one worker spends on each attempt that it sheds"
)

type drillFlags struct {
	live    liveFlags
	results resultFlags

	list, print, dryRun    bool
	repaired, allowActions bool
	options                drill.Options
	seed                   uint64
	whileDown              policy.WhileDown
	refusalTime            time.Duration
}

func drillCommand() *cobra.Command {
	var g drillFlags
	command := &cobra.Command{
		Use:   "drill NAME|FILE",
		Short: "Run a scripted game day and give a verdict",
		Long: `Run a built-in drill, or one from a YAML file, against the reference server or your own.

Exit codes: 0 passed; 1 a check failed; 2 bad usage or file; 3 inconclusive, as when a drop hit
nobody or a source was missing; 129, 130 or 143 interrupted, after the cleanup.`,
		Example: `  stormwatch drill restart                        # drop everyone, change a flag during the storm
  stormwatch drill --list
  stormwatch drill lockstep                       # fails, and names the cause
  stormwatch drill lockstep --repaired            # the same with the fix
  stormwatch drill --print restart > mine.yaml    # a start for your own
  stormwatch drill mine.yaml --dry-run
  stormwatch drill mine.yaml --simulate           # on virtual time, at any size
  stormwatch drill mine.yaml --allow-actions --junit drill.xml --report drill.html`,
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return drill.BuiltinNames(), cobra.ShellCompDirectiveDefault
		},
		RunE: g.run,
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.BoolVar(&g.list, "list", false, "list the built-in drills")
	flags.BoolVar(&g.print, "print", false, "print the file of a built-in drill")
	flags.BoolVar(&g.repaired, "repaired", false, "run the built-in drill with its fault repaired")
	flags.BoolVar(&g.dryRun, "dry-run", false, "check the file and print what it would do; start nothing")
	flags.BoolVar(&g.allowActions, "allow-actions", false, "let the drill act on a target, run commands and send requests")
	flags.BoolVar(&g.options.Simulate, "simulate", false, "run it on virtual time, with up to 2,000,000 clients and no sockets")
	flags.Uint64Var(&g.seed, "seed", 0, "make the clients' delays repeatable; a simulation's is 1 unless given")
	flags.StringVar(&g.options.Profile, "profile", "", "give every cohort this profile: a `name or file`")
	flags.StringArrayVar(&g.options.Cohorts, "cohort", nil, "in place of the drill's fleet, a `list` such as name=old,clients=100,profile=fixed; repeatable")
	input.TextFlag(flags, &g.whileDown, "while-down", whileDownValues, whileDownUsage)
	input.DurationFlag(flags, &g.refusalTime, "refusal-time", refusalTimeUsage)
	g.results.register(flags)
	g.live.register(flags)
	command.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		resetNamedResults(os.Args[1:])
		return command.Root().FlagErrorFunc()(command, err)
	})
	return command
}

func (g *drillFlags) run(command *cobra.Command, args []string) error {
	out := command.OutOrStdout()
	switch {
	case g.list && len(args) == 0:
		return quitting(listDrills(out))
	case g.list:
		return errors.New("--list takes no name: use --print to see one drill")
	case g.print && len(args) == 1:
		text, err := drill.Builtin(args[0], g.repaired)
		if err == nil {
			_, err = out.Write(text)
		}
		return quitting(err)
	}
	if command.Flags().Changed("seed") {
		g.options.Seed = &g.seed
	}
	if command.Flags().Changed("while-down") {
		g.options.WhileDown = &g.whileDown
	}
	if command.Flags().Changed("refusal-time") {
		g.options.RefusalTime = &g.refusalTime
	}
	g.options.Unrecorded = g.live.record == "" && (g.live.json || !term.IsTerminal(int(os.Stdout.Fd()))) // a screen can save its run
	d, err := g.choose(args)
	if err == nil {
		if err := checkOutputs(command, d.Files()...); err != nil {
			return err
		}
	}
	switch {
	case g.dryRun && err == nil:
		return quitting(d.WritePlan(out))
	case g.dryRun:
		return err
	case err == nil && d.Reach() != "" && !g.allowActions:
		err = fmt.Errorf("this drill %s: see what it would do with --dry-run, and run it with --allow-actions", d.Reach())
	}
	if err != nil {
		_ = g.results.reset("drill") // the first error is the one to mend
		return err
	}
	return g.perform(command, d)
}

func (g *drillFlags) choose(args []string) (*drill.Drill, error) {
	if len(args) != 1 {
		return nil, errors.New("give one drill: a YAML file, or a name from 'stormwatch drill --list', such as restart")
	}
	return g.load(args[0])
}

// load takes a bare name for a built-in first, so that a stray file or folder cannot stand in for one.
func (g *drillFlags) load(name string) (*drill.Drill, error) {
	if !strings.ContainsAny(name, `./\`) {
		text, err := drill.Builtin(name, g.repaired)
		if err == nil {
			return g.options.Parse(name, text)
		}
		if _, missing := os.Stat(name); errors.Is(missing, fs.ErrNotExist) {
			return nil, err
		}
	}
	if g.repaired {
		return nil, errors.New("only a built-in drill can be repaired: leave out --repaired")
	}
	return g.options.Load(name)
}

func listDrills(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, name := range drill.BuiltinNames() {
		d, err := new(drillFlags).load(name)
		if err != nil {
			return err
		}
		fmt.Fprintf(table, "%s\t%s\n", name, d.Description)
	}
	fmt.Fprintln(table, "\nAll but the first two fail on purpose. Add --repaired to see the fix pass.")
	return table.Flush()
}

func (g *drillFlags) perform(command *cobra.Command, d *drill.Drill) error {
	results, err := g.results.prepare(d)
	if err != nil {
		return err
	}
	display, err := g.live.open(command)
	if err != nil {
		return err
	}
	run := drill.NewRun(d, controlToken())
	l, err := g.live.newSession(display, command, run.SessionOptions())
	if err != nil {
		return err
	}
	run.Attach(l.Session)
	results.attach(l.Session)
	show := showDrill
	if clients, simulated := d.Simulated(); simulated {
		limitMemory(clients)
		show = showSimulation
	}
	verdict, cause := show(command.Context(), l, run)
	last := l.stop()
	run.Close()
	// Whether or not anybody still reads the output, the exit code and the files tell the verdict.
	_ = display.finish(last)
	run.WriteFailures(command.ErrOrStderr())
	return drillExit(verdict, cause, results.write(verdict))
}

// showDrill returns once the drill has cleaned up. Without a verdict, cause says what ended it.
func showDrill(ctx context.Context, l *live, run *drill.Run) (verdict *observe.Verdict, cause error) {
	l.Start(nil)
	performing, interrupt := context.WithCancel(ctx)
	showing, hide := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer hide()
		if verdict = run.Perform(performing); l.display.screen {
			select {
			case <-time.After(verdictShown):
			case <-performing.Done():
			}
		}
	}()
	err := l.show(showing, run.SessionOptions().Clock == nil) // no key acts on a simulation
	interrupt()
	<-done
	switch {
	case ctx.Err() != nil:
		return verdict, context.Cause(ctx)
	case err == nil || errors.Is(err, ui.ErrInterrupted):
		return verdict, interruption(os.Interrupt)
	}
	return verdict, exitError{exitUnmeasured, fmt.Errorf("stopped before the verdict: %w", err)}
}

func drillExit(verdict *observe.Verdict, cause, unwritten error) error {
	code := 0
	switch {
	case verdict == nil:
		return errors.Join(cause, unwritten)
	case verdict.Outcome == observe.Fail:
		code = exitFailed
	case verdict.Outcome == observe.Inconclusive:
		code = exitUnmeasured
	case unwritten == nil:
		return nil
	}
	return exitError{cmp.Or(code, exitUsage), unwritten}
}
