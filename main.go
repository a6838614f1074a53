// Stormwatch is a terminal dashboard for reconnection storms.
package main

import (
	"os"
	_ "time/tzdata" // TZ must work where there are no zone files, as in the container image.

	"stormwatch/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
