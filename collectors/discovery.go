package collectors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"stormwatch/internal/input"
)

const maxTargets = 10_000

// endpoint is one URL to read.
type endpoint struct {
	url *url.URL
	// host is the Host header, when the URL has an address that was looked up from a name.
	host   string
	client *http.Client
}

// resolver is the part of [net.Resolver] that discovery uses.
type resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
	LookupSRV(ctx context.Context, service, proto, name string) (string, []*net.SRV, error)
}

// address is what the user gave: a URL, or a way to discover some.
type address struct {
	// endpoint is the URL itself, or the pattern for those that are discovered.
	endpoint
	// by is "dns", "dnssrv" or "file", and empty for a plain URL.
	by       string
	file     string
	resolver resolver
}

// parseAddress reads text, and gives a URL without a path the default one.
func parseAddress(text, defaultPath string, a access) (*address, error) {
	text = strings.TrimSpace(text)
	found := &address{resolver: net.DefaultResolver}
	var err error
	if path, isFile := FileOf(text); isFile {
		found.by, found.file, found.url = "file", path, &url.URL{Scheme: "http", Path: defaultPath}
		if _, err = found.readFile(); err != nil {
			return nil, err
		}
	} else if found.url, err = input.URL(text, "dns+http", "dns+https", "dnssrv+http", "dnssrv+https"); err != nil {
		return nil, err
	}
	u := found.url
	u.Host, u.Path, u.Fragment = strings.ToLower(u.Host), cmp.Or(u.Path, defaultPath), ""
	if by, scheme, discovered := strings.Cut(u.Scheme, "+"); discovered {
		found.by, u.Scheme = by, scheme
	}
	serverName := ""
	if found.by == "dns" {
		found.host, serverName = u.Host, u.Hostname()
	}
	found.client, err = a.client(serverName)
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

func (a *address) String() string {
	if a.by == "file" {
		return "file:" + filepath.Base(a.file)
	}
	return a.by + "+" + a.url.Scheme + "://" + a.url.Host
}

// discover returns the endpoints that a lists at present.
func (a *address) discover(ctx context.Context) ([]endpoint, error) {
	var found []endpoint
	var err error
	switch a.by {
	case "dns":
		found, err = a.lookUpHosts(ctx)
	case "dnssrv":
		found, err = a.lookUpService(ctx)
	case "file":
		found, err = a.readFile()
	default:
		found = []endpoint{a.endpoint}
	}
	if len(found) > maxTargets {
		return nil, errors.New("lists more than the limit of 10,000 targets: read them through --prometheus")
	}
	return found, err
}

func (a *address) at(host string) endpoint {
	e := a.endpoint
	e.url = new(*a.url)
	e.url.Host = host
	return e
}

func (a *address) lookUpHosts(ctx context.Context) ([]endpoint, error) {
	ips, err := a.resolver.LookupNetIP(ctx, "ip", a.url.Hostname())
	for i, ip := range ips {
		ips[i] = ip.Unmap()
	}
	// A pod with an address in each family is one instance, and must not be counted twice.
	if slices.ContainsFunc(ips, netip.Addr.Is4) {
		ips = slices.DeleteFunc(ips, netip.Addr.Is6)
	}
	port := cmp.Or(a.url.Port(), map[string]string{"http": "80", "https": "443"}[a.url.Scheme])
	var found []endpoint
	for _, ip := range ips {
		found = append(found, a.at(net.JoinHostPort(ip.String(), port)))
	}
	return found, err
}

func (a *address) lookUpService(ctx context.Context) ([]endpoint, error) {
	_, records, err := a.resolver.LookupSRV(ctx, "", "", a.url.Hostname())
	var found []endpoint
	for _, record := range records {
		found = append(found, a.at(net.JoinHostPort(strings.TrimSuffix(record.Target, "."), strconv.Itoa(int(record.Port)))))
	}
	return found, err
}

// readFile reads Prometheus's file_sd format, in JSON or YAML.
func (a *address) readFile() ([]endpoint, error) {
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
	var found []endpoint
	for _, group := range groups {
		scheme, path := a.url.Scheme, a.url.Path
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
			found = append(found, endpoint{url: u, client: a.client})
		}
	}
	return found, nil
}
