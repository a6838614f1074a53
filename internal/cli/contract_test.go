package cli

import (
	"fmt"
	"slices"
	"syscall"
	"testing"

	"github.com/spf13/pflag"

	"stormwatch/internal/judge/audit"
	"stormwatch/internal/judge/plan"
	"stormwatch/internal/protocol/flagset"
	"stormwatch/internal/testkit"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

func TestContractOfCommandsAndFlags(t *testing.T) {
	var commands, flags []string
	for _, command := range rootCommand().Commands() {
		commands = append(commands, command.Name())
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			flags = append(flags, command.Name()+" --"+flag.Name)
			if flag.Shorthand != "" {
				flags = append(flags, command.Name()+" -"+flag.Shorthand)
			}
		})
	}
	testkit.HoldsContract(t, "command", commands)
	testkit.HoldsContract(t, "flag", flags)
}

func TestContractOfExitCodes(t *testing.T) {
	var codes []string
	for meaning, code := range map[string]int{
		"failed": exitFailed, "usage": exitUsage, "unmeasured": exitUnmeasured,
		"hung-up": interruption(syscall.SIGHUP).code, "interrupted": interruption(syscall.SIGINT).code, "terminated": interruption(syscall.SIGTERM).code,
	} {
		codes = append(codes, fmt.Sprint(code, " ", meaning))
	}
	testkit.HoldsContract(t, "exit", codes)
}

func TestContractOfJSON(t *testing.T) {
	testkit.HoldsContract(t, "json", slices.Concat(
		testkit.JSONFields[view.Snapshot]("snapshot"),
		testkit.JSONFields[observe.Observation]("observation"),
		testkit.JSONFields[observe.Action]("action"),
		testkit.JSONFields[observe.ProbePage]("clients"),
		testkit.JSONFields[flagset.Update]("flags"),
		testkit.JSONFields[flagset.Poll]("poll"),
		testkit.JSONFields[plan.Answer]("plan"),
		testkit.JSONFields[audit.Result]("audit"),
	))
}
