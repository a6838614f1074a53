// Package policy decides when a client retries and whom a server admits. It reads no clock and does no
// I/O: a time is an offset from any start that the caller keeps, and chance is passed in. So the fleet,
// the server, the tap and a simulation follow the same rules.
package policy
