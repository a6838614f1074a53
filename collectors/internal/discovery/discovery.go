// Package discovery turns addresses into the endpoints that they stand for, and follows them as they come and go.
package discovery

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"stormwatch/collectors/internal/fetch"
	"stormwatch/collectors/internal/series"
	"stormwatch/internal/input"
)

const maxTargets = 10_000

// resolver is the part of [net.Resolver] that discovery uses.
type resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
	LookupSRV(ctx context.Context, service, proto, name string) (string, []*net.SRV, error)
}

// target is an endpoint as an address lists it.
type target struct {
	fetch.Endpoint
	labels series.Labels
	// OrRoot is set when it was written host:port/, which may mean the default path or really the root.
	OrRoot bool
}

// usePath gives the target a path, if it has none.
func (t *target) usePath(path string) {
	if t.OrRoot = t.URL.Path == "/" && t.URL.RawQuery == "" && len(path) > 1; t.OrRoot || t.URL.Path == "" {
		t.URL.Path = path
	}
}

// Address is what the user gave: a URL, or a way to discover some.
type Address struct {
	// target is the URL itself, or the pattern for those that are discovered.
	target
	// scope narrows a file's targets by their labels.
	scope series.Matchers
	// By is "dns", "dnssrv" or "file", and empty for a plain URL.
	By       string
	file     string
	Resolver resolver
}

// ParseAddress reads text, and gives a URL without a path the default one.
func ParseAddress(text, defaultPath string, a fetch.Access) (*Address, error) {
	text = strings.TrimSpace(text)
	found := &Address{Resolver: net.DefaultResolver}
	var err error
	if path, isFile := FileOf(text); isFile {
		found.By, found.file, found.URL = "file", path, &url.URL{Scheme: "http", Path: defaultPath}
		if _, err = found.readFile(); err != nil {
			return nil, err
		}
	} else if found.URL, err = input.URL(text, "dns+http", "dns+https", "dnssrv+http", "dnssrv+https"); err != nil {
		return nil, err
	}
	u := found.URL
	u.Host, u.Fragment = strings.ToLower(u.Host), ""
	found.usePath(defaultPath)
	if by, scheme, discovered := strings.Cut(u.Scheme, "+"); discovered {
		found.By, u.Scheme = by, scheme
	}
	serverName := ""
	if found.By == "dns" {
		found.Host, serverName = u.Host, u.Hostname()
	}
	found.Client, err = a.Client(serverName)
	return found, err
}

// FileOf returns the path in an address that is written file:PATH.
func FileOf(address string) (path string, isFile bool) {
	const scheme = "file:"
	if len(address) <= len(scheme) || !strings.EqualFold(address[:len(scheme)], scheme) {
		return "", false
	}
	return strings.TrimPrefix(address[len(scheme):], "//"), true
}

func (a *Address) String() string {
	if a.By == "file" {
		return "file:" + filepath.Base(a.file)
	}
	return a.By + "+" + a.URL.Scheme + "://" + a.URL.Host
}

// errEmpty says why a look-up that worked found nothing.
func (a *Address) errEmpty() error {
	if a.By == "file" && len(a.scope) > 0 {
		return errors.New("lists no targets within --match")
	}
	return errors.New("lists no targets")
}

// discover returns the endpoints that a lists at present.
func (a *Address) discover(ctx context.Context) ([]target, error) {
	var found []target
	var err error
	switch a.By {
	case "dns":
		found, err = a.lookUpHosts(ctx)
	case "dnssrv":
		found, err = a.lookUpService(ctx)
	case "file":
		found, err = a.readFile()
		found = within(found, a.scope)
	default:
		found = []target{a.target}
	}
	if len(found) > maxTargets {
		return nil, errors.New("lists more than the limit of 10,000 targets: read them through --prometheus")
	}
	return found, err
}

func (a *Address) at(host string) target {
	e := a.target
	e.URL = new(*a.URL)
	e.URL.Host = host
	return e
}

func (a *Address) lookUpHosts(ctx context.Context) ([]target, error) {
	ips, err := a.Resolver.LookupNetIP(ctx, "ip", a.URL.Hostname())
	for i, ip := range ips {
		ips[i] = ip.Unmap()
	}
	// A pod with an address in each family is one instance, and must not be counted twice.
	if slices.ContainsFunc(ips, netip.Addr.Is4) {
		ips = slices.DeleteFunc(ips, netip.Addr.Is6)
	}
	port := cmp.Or(a.URL.Port(), map[string]string{"http": "80", "https": "443"}[a.URL.Scheme])
	var found []target
	for _, ip := range ips {
		found = append(found, a.at(net.JoinHostPort(ip.String(), port)))
	}
	return found, err
}

func (a *Address) lookUpService(ctx context.Context) ([]target, error) {
	_, records, err := a.Resolver.LookupSRV(ctx, "", "", a.URL.Hostname())
	var found []target
	for _, record := range records {
		found = append(found, a.at(net.JoinHostPort(strings.TrimSuffix(record.Target, "."), strconv.Itoa(int(record.Port)))))
	}
	return found, err
}
