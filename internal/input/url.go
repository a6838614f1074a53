// Package input reads values as people type them, for flags and files alike.
package input

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// URL reads an address. One without a scheme is http, and ":8080" is a port on this machine. The scheme
// must be http, https or one of also. Errors never repeat a password or query.
func URL(text string, also ...string) (*url.URL, error) {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, ":") {
		text = "127.0.0.1" + text
	}
	if before, _, found := strings.Cut(text, "://"); !found || strings.ContainsAny(before, "/?") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil {
		// The parser's message quotes parts of the text, which may be a password.
		if strings.Contains(text, "@") {
			return nil, errors.New("a URL with credentials cannot be read: percent-encode the user and password")
		}
		address, _, _ := strings.Cut(text, "?")
		return nil, fmt.Errorf("%q is not a URL (%w): write it like http://host:port/path", address, errors.Unwrap(err))
	}
	schemes := append([]string{"http", "https"}, also...)
	if !slices.Contains(schemes, u.Scheme) {
		return nil, fmt.Errorf("%q has the scheme %s: use %s", redact(u), u.Scheme, strings.Join(schemes, ", "))
	}
	if u.Hostname() == "" {
		return nil, fmt.Errorf("%q has no host: write it like http://host:port/path", redact(u))
	}
	if _, err := strconv.ParseUint(u.Port(), 10, 16); err != nil && u.Port() != "" {
		return nil, fmt.Errorf("%q has the port %s: use 1 to 65535", redact(u), u.Port())
	}
	return u, nil
}

// redact returns u without the parts that can hold a secret: user, password, query and fragment.
func redact(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

// WithoutURL strips the URL, and any secret in it, that net/http wraps around an error.
func WithoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	// net/http has no type for this one, which quotes a header that may echo the query.
	if err != nil && strings.HasPrefix(err.Error(), "failed to parse Location header") {
		return errors.New("redirects to an address that is not a URL")
	}
	return err
}
