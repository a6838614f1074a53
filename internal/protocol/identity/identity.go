// Package identity names clients and their cohorts, in the same way for a tap and for an access log.
package identity

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"strings"
)

// Part is the part of a request that names its client.
type Part string

// The parts.
const (
	Header  Part = "header"
	Query   Part = "query"
	Cookie  Part = "cookie"
	Address Part = "ip"
)

// Source says where a request names its client: header:NAME, query:NAME, cookie:NAME or ip. A request
// that lacks the name goes by its address.
type Source struct {
	Part Part
	Name string
}

// String implements fmt.Stringer.
func (s Source) String() string { return strings.TrimSuffix(string(s.Part)+":"+s.Name, ":") }

// MarshalText implements encoding.TextMarshaler.
func (s Source) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Source) UnmarshalText(text []byte) error {
	part, name, _ := strings.Cut(string(text), ":")
	read := Source{Part(strings.ToLower(strings.TrimSpace(part))), strings.TrimSpace(name)}
	named := read.Part == Header || read.Part == Query || read.Part == Cookie
	if (named && read.Name != "") || (read.Part == Address && read.Name == "") {
		*s = read
		return nil
	}
	return errors.New("use header:NAME, query:NAME, cookie:NAME or ip")
}

// Hash stands for an id that must not be shown.
type Hash uint64

// String implements fmt.Stringer.
func (h Hash) String() string {
	var sum [8]byte
	binary.BigEndian.PutUint64(sum[:], uint64(h))
	return string(hex.AppendEncode(append(make([]byte, 0, 17), '#'), sum[:]))
}

// Hasher hashes ids. The zero value has no salt.
type Hasher struct{ salt string }

// NewHasher returns one with a new salt, so that a hash in a recording cannot be checked against guesses.
func NewHasher() Hasher { return Hasher{rand.Text()} }

// Sum returns the hash of an id.
func (h Hasher) Sum(id string) Hash {
	sum := sha256.Sum256(append(append(make([]byte, 0, 128), h.salt...), id...))
	return Hash(binary.BigEndian.Uint64(sum[:]))
}
