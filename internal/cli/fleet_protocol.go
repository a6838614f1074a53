package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"stormwatch/internal/input"
	"stormwatch/internal/traffic/fleet"
	"stormwatch/model/observe"
)

// protocolFlags say how test clients get in: what they speak, how they ask, and where their tokens come from.
type protocolFlags struct {
	name, connectPayload, method, body string
	login, loginBody, tokenFrom        string
	subscribe, loginHeaders            []string
	http2                              bool
}

func (p *protocolFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&p.name, "protocol", "", "what is spoken above the socket: a `name` such as socket.io or mqtt, or a YAML file")
	flags.StringArrayVar(&p.subscribe, "subscribe", nil, "the `topic`, channel, subject or query to subscribe to; repeatable")
	flags.StringVar(&p.connectPayload, "connect-payload", "", "`JSON` object for the protocol's connect message, such as credentials")
	flags.StringVar(&p.method, "method", "", "HTTP `method` that opens an SSE stream (default: GET, or POST with --body)")
	flags.StringVar(&p.body, "body", "", "`text` to send with the request for an SSE stream")
	flags.BoolVar(&p.http2, "http2", false, "ask for SSE over HTTP/2, on a connection for each client")
	flags.StringVar(&p.login, "login", "", "`URL` from which each client gets its {token}, or a path on the stream's host")
	flags.StringArrayVar(&p.loginHeaders, "login-header", nil, "`'Name: value'` to send to --login; repeatable")
	flags.StringVar(&p.loginBody, "login-body", "", "`text` to POST to --login")
	flags.StringVar(&p.tokenFrom, "token-from", "", "`where` the login's answer has the token: json:PATH, or body (default)")
}

func (p *protocolFlags) apply(config *fleet.Config) (err error) {
	texts := []*string{&p.connectPayload, &p.body, &p.login, &p.loginBody}
	for i := range p.subscribe {
		texts = append(texts, &p.subscribe[i])
	}
	for _, text := range texts {
		if *text, err = input.Expand(*text); err != nil {
			return err
		}
	}
	for _, topic := range p.subscribe {
		config.Subscribe = append(config.Subscribe, strings.TrimSpace(topic))
	}
	config.ConnectPayload, config.Body, config.HTTP2 = strings.TrimSpace(p.connectPayload), p.body, p.http2
	config.Method = strings.ToUpper(strings.TrimSpace(p.method))
	if p.name != "" {
		if config.Protocol, err = fleet.LoadProtocol(p.name); err != nil {
			return fmt.Errorf("--protocol: %w", err)
		}
		if config.Plain = config.Protocol == nil; strings.EqualFold(strings.TrimSpace(p.name), observe.ProtocolWebSocket) {
			config.Stream.Scheme = strings.Replace(config.Stream.Scheme, "http", "ws", 1)
		}
	}
	return p.applyLogin(config)
}

func (p *protocolFlags) applyLogin(config *fleet.Config) (err error) {
	login := &fleet.Login{Body: p.loginBody}
	switch login.URL, err = urlBeside(p.login, config.Stream); {
	case err != nil:
		return fmt.Errorf("--login: %w", err)
	case login.URL == nil && (p.tokenFrom != "" || p.loginBody != "" || p.loginHeaders != nil):
		return errors.New("--token-from, --login-header and --login-body have no effect without --login URL")
	case login.URL == nil:
		return nil
	}
	if login.Header, err = streamHeader(p.loginHeaders); err != nil {
		return fmt.Errorf("--login-header: %w", err)
	}
	if login.TokenPath, err = fleet.ParseTokenFrom(cmp.Or(p.tokenFrom, "body")); err != nil {
		return fmt.Errorf("--token-from: %w", err)
	}
	config.Login = login
	return nil
}
