package cli

import (
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"stormwatch/collectors"
	"stormwatch/internal/input"
)

// defaultSince shows someone who arrives late both the storm and the calm before it.
const defaultSince = 15 * time.Minute

// sourceFlags are the flags that say what to read, shared by watch, check and wait.
type sourceFlags struct {
	config    collectors.Config
	file, env string
}

func (s *sourceFlags) register(command *cobra.Command) {
	c, flags := &s.config, command.Flags()
	flags.StringVar(&s.file, "config", "", "YAML `file` whose keys are these flags; flags win")
	flags.StringVar(&s.env, "env", "", "`name` of one of the config file's environments")
	input.DurationFlag(flags, &c.Interval, "interval", "time between reads (default 1s, and 5s through Prometheus)")

	flags.StringVar(&c.Preset, "preset", "", "metric names of a known server, by `name` or from a YAML file (default: detected)")
	selectorFlag(flags, &c.Active, "active", "`selector` of the gauge of open streams; matching series are summed")
	selectorFlag(flags, &c.Accepted, "accepted", "`selector` of the counter of accepted streams")
	selectorFlag(flags, &c.Shed, "shed", "`selector` of the counter of refusals, such as 'requests_total{code=~\"503|429\"}'")
	selectorFlag(flags, &c.Attempts, "attempts", "`selector` of the counter of every attempt to open a stream")
	selectorFlag(flags, &c.Abandoned, "abandoned", "`selector` of the counter of attempts that the client gave up on before an answer")
	flags.StringArrayVar(&c.Routes, "route", nil, "`name` of a proxy's backend, handler or service that carries the streams; repeatable (default: detected)")
	flags.StringArrayVar(&c.By, "by", nil, "`labels` to break the figures down by, such as zone,tenant")
	flags.IntVar(&c.MaxStreams, "max-streams", 0, "cap of each instance that exports none")

	selectorFlag(flags, &c.ServerVersion, "server-version", "`selector` whose value is the version that a server holds")
	selectorFlag(flags, &c.ClientVersion, "client-version", "`selector` whose values are the versions that clients hold, a series to each")
	flags.StringVar(&c.ClientLabel, "client-label", "instance", "`label` that names a client")
	flags.StringVar(&c.VersionLabel, "version-label", "", "`label` that holds the version, where it is not the value")
	flags.StringVar(&c.HashLabel, "hash-label", "", "`label` that holds a hash of the state")
	flags.StringArrayVar(&c.ClientStatus, "client-status", nil, "`URL` of one client's JSON status; repeatable")
	flags.StringVar(&c.VersionPath, "version-path", "version", "`path` of the version in a client's status, such as flags.version")
	flags.StringVar(&c.HashPath, "hash-path", "", "`path` of the state hash in a client's status")

	c.Since = defaultSince
	flags.StringVar(&c.Prometheus, "prometheus", "", "`URL` of Prometheus, or of anything with its query API")
	input.DurationFlag(flags, &c.Since, "since", "how much of the past to read; left out, Prometheus is read from before the last trouble, up to 3h ago")
	flags.Var(repeated{&c.Match, joinMatchers}, "match", "label `matchers` that narrow every selector, such as 'job=\"flags\"'")
	flags.StringArrayVar(&c.Beside, "beside", nil, "`NAME=QUERY` for Prometheus, to draw on the same time axis; repeatable")
	flags.StringArrayVar(&c.Ports, "port", nil, "`number` of a local TCP port whose sockets are the streams, on Linux; repeatable")
	flags.StringArrayVar(&c.Probes, "probe", nil, "`URL` of the control port of a fleet or tap; repeatable")
	flags.StringArrayVar(&c.Health, "health", nil, "`URL` of a health endpoint, to see whether it is shed too; repeatable")
	flags.StringArrayVar(&c.AccessLogs, "access-log", nil, "`file` with a proxy's access log, a pattern in quotes, or - for standard input; repeatable")
	flags.StringArrayVar(&c.StreamPaths, "stream-path", nil, "`prefix` of the paths of the log's streams; repeatable (default: detected)")
	if command.Name() != "watch" { // which has this flag for its tap
		flags.String("client-id", "", "`source` of a client's name in the log: query:NAME, header:NAME, cookie:NAME or ip, which is also the fallback")
	}
	registerAuth(flags, &c.Auth)

	// The flag was added above, so this cannot fail.
	_ = command.RegisterFlagCompletionFunc("preset", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		return collectors.PresetNames(), cobra.ShellCompDirectiveDefault
	})
}

// repeated is a text flag whose values add up, where the last would otherwise win unnoticed.
type repeated struct {
	text *string
	join func(earlier, next string) string
}

func (r repeated) Set(value string) error {
	if strings.TrimSpace(*r.text) == "" {
		*r.text = value
	} else if strings.TrimSpace(value) != "" {
		*r.text = r.join(*r.text, value)
	}
	return nil
}

func (r repeated) String() string { return *r.text }

func (repeated) Type() string { return "string" }

func selectorFlag(flags *pflag.FlagSet, text *string, name, usage string) {
	flags.Var(repeated{text, func(earlier, next string) string { return earlier + " or " + next }}, name, usage)
}

func joinMatchers(earlier, next string) string {
	return strings.Trim(earlier, "{}, ") + "," + strings.Trim(next, "{}, ")
}

func registerAuth(flags *pflag.FlagSet, a *collectors.Auth) {
	flags.StringVar(&a.BearerTokenFile, "bearer-token-file", "", "`file` with the sources' bearer token; or set "+collectors.BearerTokenVariable)
	flags.StringVar(&a.BasicAuthFile, "basic-auth-file", "", "`file` with the sources' user:password; or set "+collectors.BasicAuthVariable)
	flags.StringArrayVar(&a.Headers, "source-header", nil, "`header` for the sources, as 'Name: value' or 'Name: ${VARIABLE}'; repeatable")
	flags.StringVar(&a.CAFile, "source-ca", "", "PEM `file` of the authority that signed the sources' certificates")
	flags.StringVar(&a.CertFile, "source-cert", "", "PEM `file` of a client certificate for the sources")
	flags.StringVar(&a.KeyFile, "source-key", "", "PEM `file` of that certificate's key")
	flags.StringVar(&a.HTTPConfigFile, "http-config", "", "`file` in the format of Prometheus's http_config, for OAuth2, SigV4 and proxies")
}

// resolve applies the config file to every flag of command that was not given, and returns what to read.
// args are metrics URLs. Call it before reading any other flag.
func (s *sourceFlags) resolve(command *cobra.Command, args []string) (collectors.Config, error) {
	metrics, err := applyConfig(command, args, s.file, strings.TrimSpace(s.env))
	if err != nil {
		return collectors.Config{}, err
	}
	c := s.config
	c.Metrics, c.Token, c.LookBack = metrics, controlToken(), !command.Flags().Changed("since")
	if id := command.Flags().Lookup("client-id"); id != nil && id.Changed {
		c.ClientID = id.Value.String()
	}
	return c, nil
}
