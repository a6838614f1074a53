package fetch

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/prometheus/common/config"
	"github.com/prometheus/sigv4"

	"stormwatch/internal/input"
)

// Access is the credentials, TLS and proxy settings of a source.
type Access struct {
	Config config.HTTPClientConfig
	// SigV4, if set, signs each request for AWS.
	SigV4 *sigv4.SigV4Config
}

// secretFiles reads a secret again for each request, so that a rotated token is picked up.
type secretFiles struct{}

func (secretFiles) Fetch(_ context.Context, path string) (string, error) { return ReadSecret(path) }

// ReadSecret reads a file of one line.
func ReadSecret(path string) (string, error) {
	data, err := input.ReadFile(path)
	secret := strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
	if err == nil && (secret == "" || strings.Contains(secret, "\n")) {
		err = fmt.Errorf("%s must hold one line", path)
	}
	return secret, err
}

// WithoutCredentials keeps only the TLS and proxy settings.
func (a Access) WithoutCredentials() Access {
	return Access{Config: config.HTTPClientConfig{TLSConfig: a.Config.TLSConfig, ProxyConfig: a.Config.ProxyConfig, EnableHTTP2: true}}
}

// Client returns a client that checks certificates against serverName, if there is one, and not against
// the host of each URL.
func (a Access) Client(serverName string) (*http.Client, error) {
	c := a.Config
	c.TLSConfig.ServerName = cmp.Or(c.TLSConfig.ServerName, serverName)
	client, err := config.NewClientFromConfig(c, "stormwatch", config.WithUserAgent("stormwatch"), config.WithSecretManager(secretFiles{}))
	if err != nil {
		return nil, err
	}
	if a.SigV4 != nil {
		client.Transport = &signer{config: a.SigV4, next: client.Transport}
	}
	client.CheckRedirect = stayOnHost
	return client, nil
}
