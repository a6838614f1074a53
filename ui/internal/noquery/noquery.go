// Package noquery keeps Bubble Tea from questioning the terminal as the program starts.
//
// Bubble Tea v1 asks for the background color in its init, whatever the command. On a terminal that
// never answers, as under "docker run -t" in a pipeline, that takes five seconds. It has no switch for
// this, but it leaves a dumb terminal alone, so TERM says "dumb" until it is initialized.
//
// Go initializes packages in the order of their import paths once their imports are done. This one
// imports only os and sorts before strings, which Bubble Tea needs, so it always comes first.
package noquery

import "os"

var term, termSet = os.LookupEnv("TERM")

func init() { _ = os.Setenv("TERM", "dumb") } // it fails only on a malformed name

// Done puts TERM back. Call it from the init of the package that imports Bubble Tea.
func Done() {
	if termSet {
		_ = os.Setenv("TERM", term)
	} else {
		_ = os.Unsetenv("TERM")
	}
}
