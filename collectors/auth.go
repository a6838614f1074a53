package collectors

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/prometheus/common/config"
	"github.com/prometheus/sigv4"
	"go.yaml.in/yaml/v2"

	"stormwatch/collectors/internal/fetch"
	"stormwatch/internal/input"
)

// The environment variables that stand in for [Auth.BearerTokenFile] and [Auth.BasicAuthFile].
const (
	BearerTokenVariable = "STORMWATCH_BEARER_TOKEN"
	BasicAuthVariable   = "STORMWATCH_BASIC_AUTH"
)

// Auth is how to reach metrics, Prometheus and client status URLs. Health URLs get only its TLS and proxy
// settings, and probes none of it.
type Auth struct {
	BearerTokenFile string `yaml:"bearer_token_file"`
	// BasicAuthFile holds user:password.
	BasicAuthFile string `yaml:"basic_auth_file"`
	// Headers are written "Name: value". ${NAME} in a value is taken from the environment.
	Headers  []string `yaml:"source_header"`
	CAFile   string   `yaml:"source_ca"`
	CertFile string   `yaml:"source_cert"`
	KeyFile  string   `yaml:"source_key"`
	// HTTPConfigFile is in the format of Prometheus's http_config, which has OAuth2, SigV4 and proxies as well.
	HTTPConfigFile string `yaml:"http_config"`
}

func (a Auth) access() (fetch.Access, error) {
	file := httpConfig{Client: config.HTTPClientConfig{EnableHTTP2: true}}
	if a.HTTPConfigFile != "" {
		if err := file.load(a.HTTPConfigFile); err != nil {
			return fetch.Access{}, fmt.Errorf("--http-config: %w", err)
		}
	}
	c := file.Client
	c.ProxyFromEnvironment = c.ProxyFromEnvironment || c.ProxyURL.URL == nil
	if (a.CertFile == "") != (a.KeyFile == "") {
		return fetch.Access{}, errors.New("--source-cert and --source-key go together: give both")
	}
	tls := &c.TLSConfig
	tls.CAFile, tls.CertFile, tls.KeyFile = cmp.Or(a.CAFile, tls.CAFile), cmp.Or(a.CertFile, tls.CertFile), cmp.Or(a.KeyFile, tls.KeyFile)
	if err := errors.Join(a.setCredentials(&c, file.SigV4 != nil), a.setHeaders(&c)); err != nil {
		return fetch.Access{}, err
	}
	if err := c.Validate(); err != nil {
		return fetch.Access{}, fmt.Errorf("the sources can have one kind of credentials: %w", err)
	}
	if file.SigV4 != nil && (c.Authorization != nil || c.BasicAuth != nil || c.OAuth2 != nil) {
		return fetch.Access{}, errors.New("the sources can have one kind of credentials: sigv4 cannot go with a token, a password or OAuth2")
	}
	if _, err := config.NewTLSConfig(tls); err != nil {
		return fetch.Access{}, fmt.Errorf("cannot use the TLS files for the sources: %w", err)
	}
	return fetch.Access{Config: c, SigV4: file.SigV4}, nil
}

// quotedValue is how the YAML library repeats a value, which may be a secret, in an error.
var quotedValue = regexp.MustCompile("`[^`]*`")

// httpConfig is the file of --http-config. As in Prometheus's remote_write, sigv4 stands beside the keys of http_config.
type httpConfig struct {
	Client config.HTTPClientConfig `yaml:",inline"`
	SigV4  *sigv4.SigV4Config      `yaml:"sigv4"`
}

func (c *httpConfig) load(path string) error {
	data, err := input.ReadFile(path)
	if err != nil {
		return err
	}
	c.Client = config.DefaultHTTPClientConfig
	if err := cmp.Or(yaml.UnmarshalStrict(data, c), c.Client.Validate()); err != nil {
		return fmt.Errorf("%s: %s", path, quotedValue.ReplaceAllString(err.Error(), "value"))
	}
	c.Client.SetDirectory(filepath.Dir(path))
	if c.Client.OAuth2 != nil {
		err = expand(&c.Client.OAuth2.ClientSecret, "client_secret")
	}
	if c.SigV4 != nil {
		err = cmp.Or(err, expand(&c.SigV4.AccessKey, "access_key"), expand(&c.SigV4.SecretKey, "secret_key"))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// expand takes each ${NAME} in a key's value from the environment.
func expand[S ~string](value *S, key string) error {
	expanded, err := input.Expand(string(*value))
	if err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	*value = S(expanded)
	return nil
}

func (a Auth) setCredentials(c *config.HTTPClientConfig, signed bool) error {
	var token, basic string
	// The environment is the last resort, so that a variable left in a shell cannot clash with a flag.
	if !signed && a.BearerTokenFile == "" && a.BasicAuthFile == "" && c.Authorization == nil && c.BasicAuth == nil && c.OAuth2 == nil {
		token, basic = strings.TrimSpace(os.Getenv(BearerTokenVariable)), strings.TrimSpace(os.Getenv(BasicAuthVariable))
	}
	var err error
	if a.BearerTokenFile != "" {
		if _, err = fetch.ReadSecret(a.BearerTokenFile); err != nil {
			return fmt.Errorf("--bearer-token-file: %w", err)
		}
		if c.Authorization != nil {
			return errors.New("--bearer-token-file and --http-config both have a token: keep one")
		}
		c.Authorization = &config.Authorization{CredentialsRef: a.BearerTokenFile}
	}
	c.BearerToken = config.Secret(token)
	if a.BasicAuthFile != "" {
		if basic, err = fetch.ReadSecret(a.BasicAuthFile); err != nil {
			return fmt.Errorf("--basic-auth-file: %w", err)
		}
	}
	if basic != "" {
		user, password, found := strings.Cut(basic, ":")
		if !found {
			return fmt.Errorf("%s must hold user:password", cmp.Or(a.BasicAuthFile, BasicAuthVariable))
		}
		c.BasicAuth = &config.BasicAuth{Username: user, Password: config.Secret(password)}
	}
	return nil
}

func (a Auth) setHeaders(c *config.HTTPClientConfig) error {
	for i, line := range a.Headers {
		name, value, err := input.Header(line)
		if err != nil {
			return fmt.Errorf("--source-header number %d: %w", i+1, err)
		}
		if name == "Authorization" {
			if err := setAuthorization(c, value); err != nil {
				return err
			}
			continue
		}
		c.HTTPHeaders = cmp.Or(c.HTTPHeaders, &config.Headers{Headers: map[string]config.Header{}})
		header := c.HTTPHeaders.Headers[name]
		header.Secrets = append(header.Secrets, config.Secret(value))
		c.HTTPHeaders.Headers[name] = header
		if err := c.HTTPHeaders.Validate(); err != nil {
			return fmt.Errorf("--source-header: %w", err)
		}
	}
	return nil
}

func setAuthorization(c *config.HTTPClientConfig, value string) error {
	scheme, credentials, found := strings.Cut(value, " ")
	if !found {
		return errors.New("--source-header Authorization needs a scheme: write it like 'Authorization: Bearer ${TOKEN}'")
	}
	c.BearerToken = ""
	if user, password, basic := (&http.Request{Header: http.Header{"Authorization": {value}}}).BasicAuth(); basic {
		c.BasicAuth = &config.BasicAuth{Username: user, Password: config.Secret(password)}
	} else {
		c.Authorization = &config.Authorization{Type: scheme, Credentials: config.Secret(credentials)}
	}
	return nil
}
