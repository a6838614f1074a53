package collectors

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"stormwatch/collectors/internal/sockets"
	"stormwatch/collectors/internal/source"
)

// PortCaveat says what a port's sockets cannot tell.
const PortCaveat = sockets.Caveat

// PortsName names c's ports for a heading, such as "port 3000", or is empty when it has none.
func (c Config) PortsName() string {
	numbers, _ := parsePorts(c.Ports) // a mistake is reported where the sources are built
	switch len(numbers) {
	case 0:
		return ""
	case 1:
		return fmt.Sprint("port ", numbers[0])
	}
	return fmt.Sprintf("port %d +%d", numbers[0], len(numbers)-1)
}

// parsePorts reads port numbers, and keeps each once.
func parsePorts(texts []string) (numbers []uint16, err error) {
	for _, text := range listOf(texts) {
		n, err := strconv.ParseUint(strings.TrimPrefix(text, ":"), 10, 16)
		if err != nil || n == 0 {
			return nil, fmt.Errorf("%q is not a port: give the number, from 1 to 65535, that a server on this machine listens on", text)
		}
		if !slices.Contains(numbers, uint16(n)) {
			numbers = append(numbers, uint16(n))
		}
	}
	if len(texts) > 0 && len(numbers) == 0 {
		return nil, errors.New("it is empty: give the number of a port")
	}
	return numbers, nil
}

func (s setup) ports() (source.Source, error) {
	numbers, err := parsePorts(s.Ports)
	if err = cmp.Or(err, sockets.Supported()); err != nil {
		return nil, fmt.Errorf("--port: %w", err)
	}
	return sockets.New(sockets.Options{
		Ports: numbers, Every: cmp.Or(s.Interval, directInterval), MaxStreams: s.MaxStreams,
		Apart: len(s.Metrics) > 0 || s.Prometheus != "", Names: s.names,
	}), nil
}
