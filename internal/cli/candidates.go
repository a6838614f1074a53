package cli

import (
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"stormwatch/collectors"
	"stormwatch/internal/input"
	"stormwatch/model"
)

// invocation is what a command was told to read, without any secret, to be printed or saved.
type invocation struct {
	metrics []string
	flags   []collectors.Flag
	// leftOut says what to do about each secret that it lacks.
	leftOut []string
}

// invocationOf takes the flags that have been set so far. Before a config file is applied, those are the typed ones.
func invocationOf(command *cobra.Command, metrics []string) invocation {
	var in invocation
	for _, address := range metrics {
		in.metrics = append(in.metrics, in.publicURL(address))
	}
	carried := &cobra.Command{}
	new(sourceFlags).register(carried)
	new(unattendedFlags).register(carried)
	command.Flags().Visit(func(flag *pflag.Flag) {
		if carried.Flags().Lookup(flag.Name) == nil {
			return
		}
		for _, value := range flagValues(flag) {
			if argument, _ := pflag.UnquoteUsage(flag); argument == "URL" {
				value = in.publicURL(value)
			} else if flag.Name == "source-header" {
				value = in.publicHeader(value)
			}
			in.flags = append(in.flags, collectors.Flag{Name: flag.Name, Value: value})
		}
	})
	return in
}

func (in *invocation) leaveOut(advice string) {
	if !slices.Contains(in.leftOut, advice) {
		in.leftOut = append(in.leftOut, advice)
	}
}

func (in *invocation) publicURL(address string) string {
	u, err := input.URL(address, "dns+http", "dns+https", "dnssrv+http", "dnssrv+https")
	if _, isFile := collectors.FileOf(address); isFile || err != nil || (u.User == nil && u.RawQuery == "") {
		return address
	}
	if u.User != nil {
		in.leaveOut("The URL's user and password are left out: set " + collectors.BasicAuthVariable + " to user:password.")
	}
	if u.RawQuery != "" {
		in.leaveOut("The URL's query is left out, as it may hold a secret: add it again.")
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

func (in *invocation) publicHeader(header string) string {
	name, value, _ := strings.Cut(header, ":")
	if name = strings.TrimSpace(name); strings.Contains(value, "${") || strings.EqualFold(name, "X-Scope-OrgID") {
		return header
	}
	variable := strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
	in.leaveOut(fmt.Sprintf("The value of the header %s is left out: put it in the variable %s.", name, variable))
	return name + ": ${" + variable + "}"
}

// with returns the flags that watch a candidate. match is what narrows the sources already.
func (in invocation) with(c collectors.Candidate, match string) []collectors.Flag {
	added := slices.Clone(c.Flags)
	for i, flag := range added {
		if flag.Name == "match" && match != "" {
			added[i].Value = joinMatchers(match, flag.Value)
		}
	}
	replaced := func(flag collectors.Flag) bool {
		return flag.Name == "active" || flag.Name == "preset" || slices.ContainsFunc(added, func(a collectors.Flag) bool { return a.Name == flag.Name })
	}
	return append(slices.DeleteFunc(slices.Clone(in.flags), replaced), added...)
}

// commandFor returns the whole command that watches a candidate, quoted for a shell.
func (in invocation) commandFor(c collectors.Candidate, match string) string {
	words := []string{"stormwatch", "watch"}
	for _, address := range in.metrics {
		words = append(words, shellWord(address))
	}
	for _, flag := range in.with(c, match) {
		words = append(words, "--"+flag.Name, shellWord(flag.Value))
	}
	return strings.Join(words, " ")
}

// shellWord quotes text so that it can be pasted into a shell, whatever a page has put in it.
func shellWord(text string) string {
	var plain strings.Builder
	for _, r := range text { // one at a time, as a long text would be cut
		plain.WriteString(model.Plain(string(r)))
	}
	if text = plain.String(); text != "" && strings.Trim(strings.ToLower(text), "abcdefghijklmnopqrstuvwxyz0123456789_:.,/+-") == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// printCandidates prints a command for each, under a line with its value.
func printCandidates(out io.Writer, found collectors.Found, in invocation, match string) {
	if len(found.Candidates) == 0 {
		fmt.Fprintln(out, "No series looks like a count of open streams. Name one with --active, or run 'stormwatch watch --port N' on the server's machine.")
	} else {
		fmt.Fprintln(out, "These series look like open streams, the best first. To watch one, run its command.")
	}
	for _, c := range found.Candidates {
		value := "no value now"
		if now := c.Now(); now != nil {
			value = model.Count(*now) + " now"
		}
		if c.Job != "" {
			value += " in job " + c.Job
		}
		fmt.Fprintf(out, "\n# %s. %s\n%s\n", model.Plain(value), model.Plain(whyLikely(c)), in.commandFor(c, match))
	}
	fmt.Fprintln(out)
	for _, version := range found.Versions {
		fmt.Fprintf(out, "If this is the server's version, add it: --%s %s (%s now)\n", version.Name, shellWord(version.From), version.Value)
	}
	for _, note := range slices.Concat(in.leftOut, found.Notes) {
		fmt.Fprintln(out, model.Plain(note))
	}
}

func whyLikely(c collectors.Candidate) string {
	last := len(c.Reasons) - 1
	if last == 0 {
		return "It " + c.Reasons[0] + "."
	}
	return "It " + strings.Join(c.Reasons[:last], ", ") + " and " + c.Reasons[last] + "."
}
