// Package discovery turns addresses into the endpoints that they stand for, and follows them as they come and go.
package discovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"stormwatch/collectors/internal/fetch"
	"stormwatch/internal/input"
)

const maxTargets = 10_000

// resolver is the part of [net.Resolver] that discovery uses.
type resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
	LookupSRV(ctx context.Context, service, proto, name string) (string, []*net.SRV, error)
}

// Address is what the user gave: a URL, or a way to discover some.
type Address struct {
	// endpoint is the URL itself, or the pattern for those that are discovered.
	fetch.Endpoint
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
	u.Host, u.Path, u.Fragment = strings.ToLower(u.Host), cmp.Or(u.Path, defaultPath), ""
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

// discover returns the endpoints that a lists at present.
func (a *Address) discover(ctx context.Context) ([]fetch.Endpoint, error) {
	var found []fetch.Endpoint
	var err error
	switch a.By {
	case "dns":
		found, err = a.lookUpHosts(ctx)
	case "dnssrv":
		found, err = a.lookUpService(ctx)
	case "file":
		found, err = a.readFile()
	default:
		found = []fetch.Endpoint{a.Endpoint}
	}
	if len(found) > maxTargets {
		return nil, errors.New("lists more than the limit of 10,000 targets: read them through --prometheus")
	}
	return found, err
}

func (a *Address) at(host string) fetch.Endpoint {
	e := a.Endpoint
	e.URL = new(*a.URL)
	e.URL.Host = host
	return e
}

func (a *Address) lookUpHosts(ctx context.Context) ([]fetch.Endpoint, error) {
	ips, err := a.Resolver.LookupNetIP(ctx, "ip", a.URL.Hostname())
	for i, ip := range ips {
		ips[i] = ip.Unmap()
	}
	// A pod with an address in each family is one instance, and must not be counted twice.
	if slices.ContainsFunc(ips, netip.Addr.Is4) {
		ips = slices.DeleteFunc(ips, netip.Addr.Is6)
	}
	port := cmp.Or(a.URL.Port(), map[string]string{"http": "80", "https": "443"}[a.URL.Scheme])
	var found []fetch.Endpoint
	for _, ip := range ips {
		found = append(found, a.at(net.JoinHostPort(ip.String(), port)))
	}
	return found, err
}

func (a *Address) lookUpService(ctx context.Context) ([]fetch.Endpoint, error) {
	_, records, err := a.Resolver.LookupSRV(ctx, "", "", a.URL.Hostname())
	var found []fetch.Endpoint
	for _, record := range records {
		found = append(found, a.at(net.JoinHostPort(strings.TrimSuffix(record.Target, "."), strconv.Itoa(int(record.Port)))))
	}
	return found, err
}

// readFile reads Prometheus's file_sd format, in JSON or YAML.
func (a *Address) readFile() ([]fetch.Endpoint, error) {
	root, err := input.LoadYAML(a.file)
	if err != nil {
		return nil, err
	}
	if root.Empty() {
		// More likely caught while it is being written than meant.
		return nil, fmt.Errorf(`%s is empty: write it like [{"targets": ["host:port"]}]`, a.file)
	}
	var groups []struct {
		Targets []*input.Node          `yaml:"targets"`
		Labels  map[string]*input.Node `yaml:"labels"`
	}
	if err := root.Decode(&groups); err != nil {
		return nil, err
	}
	var found []fetch.Endpoint
	for _, group := range groups {
		scheme, path := a.URL.Scheme, a.URL.Path
		if err := errors.Join(group.Labels["__scheme__"].Decode(&scheme), group.Labels["__metrics_path__"].Decode(&path)); err != nil {
			return nil, err
		}
		for _, target := range group.Targets {
			text, err := target.Text()
			if err != nil {
				return nil, err
			}
			if !strings.Contains(text, "://") {
				text = scheme + "://" + text
			}
			u, err := input.URL(text)
			if err != nil {
				return nil, target.Errorf("%w", err)
			}
			u.Path = cmp.Or(u.Path, path)
			found = append(found, fetch.Endpoint{URL: u, Client: a.Client})
		}
	}
	return found, nil
}
