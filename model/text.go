package model

import "stormwatch/model/internal/text"

// Plain makes outside text safe to print: control and formatting characters become visible escapes, and
// very long text is cut. Every string in a snapshot or client page has been through it.
func Plain(s string) string { return text.Plain(s) }

// Percent formats part of total, rounding down so that only all of it reads 100%.
func Percent(part, total int) string { return text.Percent(part, total) }

// Count formats n with thousands separators.
func Count[N int | int64](n N) string { return text.Count(n) }

// CountOf formats n with a noun that takes a plain s: "1 client", "2,000 clients".
func CountOf[N int | int64](n N, noun string) string { return text.CountOf(n, noun) }

// PerSecond formats a rate, with decimals only where a whole number would hide a trickle.
func PerSecond(rate float64) string { return text.PerSecond(rate) }
