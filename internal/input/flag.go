package input

import (
	"encoding"
	"time"

	"github.com/spf13/pflag"

	"stormwatch/model/observe"
)

// Text is a value that reads and writes itself.
type Text interface {
	encoding.TextMarshaler
	encoding.TextUnmarshaler
}

// textValue makes a flag of a Text, so that flags and files accept the same spellings.
type textValue struct {
	value Text
	kind  string
}

func (v textValue) Set(text string) error { return v.value.UnmarshalText([]byte(text)) }
func (v textValue) Type() string          { return v.kind }

func (v textValue) String() string {
	text, _ := v.value.MarshalText()
	if string(text) == "0s" {
		return "" // keeps "(default 0s)" out of the help
	}
	return string(text)
}

// TextFlag adds a flag whose default is the value as it stands. The help calls its argument kind.
func TextFlag(flags *pflag.FlagSet, value Text, name, kind, usage string) {
	flags.Var(textValue{value, kind}, name, usage)
}

// DurationFlag adds a flag that reads a duration as [observe.Duration] does.
func DurationFlag(flags *pflag.FlagSet, value *time.Duration, name, usage string) {
	TextFlag(flags, (*observe.Duration)(value), name, "duration", usage)
}
