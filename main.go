// Stormwatch is a terminal dashboard for reconnection storms.
package main

import (
	"os"

	"stormwatch/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
