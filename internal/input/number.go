package input

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// maxCount keeps sums and products of counts from overflowing.
const maxCount = 1e12

var (
	grouped = regexp.MustCompile(`^[-+]?([1-9]\d{0,2}([, \x{a0}\x{202f}]\d{3})+|\d+(_\d+)+)(\.\d+)?[km]?$`)
	// 1200.0 is whole, but 10.000 is ten to some people, and ten thousand to others.
	scaled    = regexp.MustCompile(`^[-+]?(\d+(\.00?)?|\d*\.?\d+e\+?\d{1,2})$`)
	prefixed  = regexp.MustCompile(`^0[xob]`)
	ungroup   = strings.NewReplacer(",", "", "_", "", " ", "", "\u00a0", "", "\u202f", "")
	exponents = strings.NewReplacer("k", "e3", "m", "e6")
)

// plainNumber respells 10,000, 10_000 and 10k for Go's parsers.
func plainNumber(text string) string {
	text = strings.ToLower(strings.TrimSpace(text))
	if grouped.MatchString(text) {
		text = ungroup.Replace(text)
	}
	return exponents.Replace(text)
}

// whole reads a whole number of any size. A leading zero does not make it octal.
func whole(text string) (*big.Int, error) {
	switch plain := plainNumber(text); {
	case prefixed.MatchString(plain):
		if n, ok := new(big.Int).SetString(plain, 0); ok {
			return n, nil
		}
	case scaled.MatchString(plain):
		if n, ok := new(big.Rat).SetString(plain); ok && n.IsInt() {
			return n.Num(), nil
		}
	}
	return nil, fmt.Errorf("%q is not a whole number: write it like 1200", text)
}

// Count reads a whole number from 0 up: 100, 0100, 10,000, 10_000, 10k or 1.5M.
func Count(text string) (int, error) {
	n, err := whole(text)
	switch {
	case err != nil:
		return 0, err
	case n.Sign() < 0:
		return 0, negative(text)
	case n.BitLen() >= strconv.IntSize:
		return 0, outOfRange(text)
	}
	return int(n.Int64()), nil
}

// Number reads a finite number, which may be spelt like a [Count].
func Number(text string) (float64, error) {
	n, err := strconv.ParseFloat(plainNumber(text), 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		return 0, fmt.Errorf("%q is not a number: write it like 1.5", text)
	}
	return n, nil
}

func negative(text string) error   { return fmt.Errorf("%s cannot be negative", strings.TrimSpace(text)) }
func outOfRange(text string) error { return fmt.Errorf("%s is out of range", strings.TrimSpace(text)) }

// NumberFlags makes every numeric flag of a set read as [Count] or [Number] does. None may be negative.
func NumberFlags(flags *pflag.FlagSet) {
	flags.VisitAll(func(flag *pflag.Flag) {
		switch flag.Value.Type() {
		case "int", "int32", "int64", "uint", "uint32", "uint64", "float64":
			flag.Value = numberValue{flag.Value, flag.Name != "seed"}
		}
	})
}

// numberValue respells a number for one of pflag's own values.
type numberValue struct {
	pflag.Value
	isCount bool
}

func (v numberValue) Set(text string) error {
	plain := plainNumber(text)
	if v.Type() == "float64" {
		if _, err := Number(text); err != nil {
			return err
		}
	} else {
		n, err := whole(text)
		if err != nil {
			return err
		}
		if v.isCount && n.Cmp(big.NewInt(maxCount)) > 0 {
			return outOfRange(text)
		}
		plain = n.String()
	}
	if strings.HasPrefix(plain, "-") {
		return negative(text)
	}
	err := v.Value.Set(plain)
	if errors.Is(err, strconv.ErrRange) {
		return outOfRange(text)
	}
	return err
}
