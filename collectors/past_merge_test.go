package collectors

import (
	"errors"
	"iter"
	"testing"
	"time"

	"stormwatch/model/observe"
)

// digitsAsPast yields an observation for each digit, at that second, and an error for anything else.
func digitsAsPast(seconds string) iter.Seq2[observe.Observation, error] {
	return func(yield func(observe.Observation, error) bool) {
		for _, digit := range seconds {
			o, err := observe.Observation{At: start2026.Add(time.Duration(digit-'0') * time.Second), Mark: string(digit)}, error(nil)
			if digit == '!' {
				o, err = observe.Observation{Mark: "!"}, errors.New("failed")
			}
			if !yield(o, err) {
				return
			}
		}
	}
}

func TestTwoPastsAreMergedByTimeUntilAnError(t *testing.T) {
	for _, c := range [][3]string{{"146", "2378", "1234678"}, {"", "12", "12"}, {"12", "", "12"}, {"1!5", "34", "1!"}, {"15", "2!6", "12!"}, {"1", "2!6", "12!"}} {
		got := ""
		for o, err := range merge(digitsAsPast(c[0]), digitsAsPast(c[1])) {
			got += o.Mark
			expect(t, err != nil, o.Mark == "!")
		}
		expect(t, got, c[2])
	}
}
