package view

// Range is a count that is not known exactly. The truth is expected to lie from Low to High. Where clients
// are counted one by one, all three are equal.
type Range struct {
	Low      int64 `json:"low"`
	Estimate int64 `json:"estimate"`
	High     int64 `json:"high"`
}
