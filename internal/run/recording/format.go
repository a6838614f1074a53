// Package recording stores a run as the observations that its fold applied, so that folding them again
// gives the same snapshots. docs/recordings.md describes the format.
package recording

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/klauspost/compress/gzip"

	"stormwatch/model"
	"stormwatch/model/observe"
)

const (
	formatName = "stormwatch-recording"
	// formatVersion changes only when an older release would misread a file. New fields and kinds do not count.
	formatVersion = 1

	// maxLine is above the 128 MiB that a probe may answer with, the largest observation there is.
	maxLine = 160 << 20
	// maxHeader lets a file that is no recording be refused without reading it.
	maxHeader = 64 << 10
	// memberText ends a gzip member early, since a seek has to unpack one from its start.
	memberText = 4 << 20
)

var plainHeader = header{Format: formatName, Version: formatVersion}

// header is the first line.
type header struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	// KeptAs is the name of the file, if a [Directory] wrote it and so may remove it.
	KeptAs string `json:"kept_as,omitempty"`
}

// trailer is the last line of a recording that was closed. Without it, the run went on for longer.
type trailer struct {
	End bool `json:"end"`
}

// packer turns lines into whole gzip members. Members can be joined into a file at any boundary, which
// keeps a recording valid for other tools while it grows, and lets [Memory] drop its oldest part.
type packer struct {
	zip    *gzip.Writer
	packed bytes.Buffer
	open   bool
	// drill is the latest that was packed, which the next is written as a change of.
	drill *observe.Drill
	// text counts the bytes of the open member.
	text int
}

// stepsLine stands for an observation of a drill.
type stepsLine struct {
	At    time.Time   `json:"at"`
	Steps stepChanges `json:"steps"`
}

func (p *packer) observation(o observe.Observation) {
	o.At = o.At.UTC().Truncate(time.Millisecond) // all that the fold uses
	var value any = o
	if o.Drill != nil {
		if changes := changedSteps(p.drill, o.Drill); changes != nil {
			value = stepsLine{o.At, changes}
		}
		p.drill = o.Drill
	}
	if err := p.line(value); err != nil {
		_ = p.line(observe.Observation{At: o.At, Warning: fmt.Sprintf("an observation of %s was not recorded: %v", model.Plain(o.Source), err)})
	}
}

// line adds a value, or nothing if it fails.
func (p *packer) line(value any) error {
	encoder := json.NewEncoder(p)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// Write takes one whole line, which is how a json.Encoder writes.
func (p *packer) Write(line []byte) (int, error) {
	switch {
	case len(line) > maxLine:
		return 0, errLongLine
	case p.zip == nil:
		p.zip = gzip.NewWriter(&p.packed)
	case !p.open:
		p.zip.Reset(&p.packed)
	}
	p.open, p.text = true, p.text+len(line)
	n, err := p.zip.Write(line)
	if p.text >= memberText {
		p.endMember()
	}
	return n, err
}

func (p *packer) endMember() {
	if p.open {
		_ = p.zip.Close() // it writes to memory
		p.open, p.text = false, 0
	}
}

// take ends the member and hands over what has been packed since the last call.
func (p *packer) take() []byte {
	p.endMember()
	packed := bytes.Clone(p.packed.Bytes())
	p.packed = bytes.Buffer{}
	return packed
}

// member packs a header or a trailer.
func (p *packer) member(value any) []byte {
	_ = p.line(value) // both always encode
	return p.take()
}

var errLongLine = fmt.Errorf("the line is longer than the limit of %d MiB", maxLine>>20)

func createNew(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s already exists, and a recording never overwrites a file: choose another name", path)
	}
	return file, err
}
