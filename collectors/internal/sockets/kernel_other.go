//go:build !linux

package sockets

import (
	"context"
	"errors"
)

// Supported is nil on a system whose sockets can be read.
func Supported() error {
	return errors.New("only Linux lists its sockets: on this system, give a metrics URL, --prometheus or --access-log")
}

func readTable(context.Context, uint16) (table, error) { return table{}, Supported() }
