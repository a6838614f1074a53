package model

import (
	"time"

	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// The types that package observe defines and documents.
//
//nolint:revive // documented there
type (
	Action       = observe.Action
	ActionKind   = observe.ActionKind
	DropMode     = observe.DropMode
	Observation  = observe.Observation
	Settings     = observe.Settings
	Contact      = observe.Contact
	ContactState = observe.ContactState
	Reading      = observe.Reading
	Counters     = observe.Counters
	Census       = observe.Census
	Holding      = observe.Holding
	Health       = observe.Health
	Acted        = observe.Acted
	ProbePage    = observe.ProbePage
	ProbeState   = observe.ProbeState
	ProbeKind    = observe.ProbeKind
	ClientReport = observe.ClientReport
	Transport    = observe.Transport
	ClientEvent  = observe.ClientEvent
	EventKind    = observe.EventKind
	Outcome      = observe.Outcome
	Millis       = observe.Millis
	Duration     = observe.Duration
	Share        = observe.Share
	Drill        = observe.Drill
	Step         = observe.Step
	StepState    = observe.StepState
	Verdict      = observe.Verdict
	Check        = observe.Check
	Result       = observe.Result
)

// The constants that package observe defines and documents.
const (
	ActionDrop        = observe.ActionDrop
	ActionPublish     = observe.ActionPublish
	ActionOutage      = observe.ActionOutage
	ActionBlackhole   = observe.ActionBlackhole
	ActionIdleTimeout = observe.ActionIdleTimeout
	ActionAcceptClose = observe.ActionAcceptClose
	ActionCap         = observe.ActionCap
	ActionDrain       = observe.ActionDrain
	ActionProfile     = observe.ActionProfile
	ActionHeal        = observe.ActionHeal
	DropReset         = observe.DropReset
	DropClose         = observe.DropClose
	ContactPending    = observe.ContactPending
	ContactUp         = observe.ContactUp
	ContactDown       = observe.ContactDown
	ContactRemoved    = observe.ContactRemoved
	ProbeFleet        = observe.ProbeFleet
	ProbeTap          = observe.ProbeTap
	Streaming         = observe.Streaming
	Polling           = observe.Polling
	Waiting           = observe.Waiting
	Gone              = observe.Gone
	EventAttempt      = observe.EventAttempt
	EventEnd          = observe.EventEnd
	EventPoll         = observe.EventPoll
	EventForget       = observe.EventForget
	Accepted          = observe.Accepted
	Shed              = observe.Shed
	Expired           = observe.Expired
	Rejected          = observe.Rejected
	Failed            = observe.Failed
	Local             = observe.Local
	Reset             = observe.Reset
	Closed            = observe.Closed
	Silent            = observe.Silent
	Left              = observe.Left
	StepPending       = observe.StepPending
	StepRunning       = observe.StepRunning
	StepDone          = observe.StepDone
	StepFailed        = observe.StepFailed
	StepSkipped       = observe.StepSkipped
	Pass              = observe.Pass
	Fail              = observe.Fail
	Inconclusive      = observe.Inconclusive
)

// The types that package view defines and documents.
//
//nolint:revive // documented there
type (
	Clients        = view.Clients
	Tally          = view.Tally
	Cohort         = view.Cohort
	Reference      = view.Reference
	ReferenceFrom  = view.ReferenceFrom
	Milestone      = view.Milestone
	Status         = view.Status
	Client         = view.Client
	ClientColumn   = view.ClientColumn
	ClientQuery    = view.ClientQuery
	ClientPage     = view.ClientPage
	ClientDetail   = view.ClientDetail
	ClientMoment   = view.ClientMoment
	CohortEvidence = view.CohortEvidence
	Wave           = view.Wave
	Evidence       = view.Evidence
	Pressure       = view.Pressure
	Overrun        = view.Overrun
	Departure      = view.Departure
	Point          = view.Point
	History        = view.History
	Snapshot       = view.Snapshot
	State          = view.State
	Origin         = view.Origin
	Streams        = view.Streams
	Flow           = view.Flow
	Arrivals       = view.Arrivals
	ArrivalSource  = view.ArrivalSource
	Storm          = view.Storm
	Finding        = view.Finding
	Source         = view.Source
	Instance       = view.Instance
	Fault          = view.Fault
	HealthRecord   = view.HealthRecord
	LogEntry       = view.LogEntry
	LogKind        = view.LogKind
	Spread         = view.Spread
)

// The constants that package view defines and documents.
const (
	ReferenceWant    = view.ReferenceWant
	ReferenceServer  = view.ReferenceServer
	ReferenceClients = view.ReferenceClients
	Converged        = view.Converged
	Behind           = view.Behind
	Diverged         = view.Diverged
	Unknown          = view.Unknown
	ByStatus         = view.ByStatus
	ByID             = view.ByID
	ByCohort         = view.ByCohort
	ByTransport      = view.ByTransport
	ByVersion        = view.ByVersion
	ByBehind         = view.ByBehind
	ByAttempts       = view.ByAttempts
	ByNextRetry      = view.ByNextRetry
	ByLastError      = view.ByLastError
	Schema           = view.Schema
	StateNoData      = view.StateNoData
	StateSteady      = view.StateSteady
	StateStorm       = view.StateStorm
	StateRecovering  = view.StateRecovering
	StateStuck       = view.StateStuck
	FromClients      = view.FromClients
	FromMetrics      = view.FromMetrics
	LogStorm         = view.LogStorm
	LogRecovered     = view.LogRecovered
	LogAction        = view.LogAction
	LogPublish       = view.LogPublish
	LogRestart       = view.LogRestart
	LogFinding       = view.LogFinding
	LogMark          = view.LogMark
	LogInfo          = view.LogInfo
	LogWarning       = view.LogWarning
)

// ErrUnsupported is [observe.ErrUnsupported].
var ErrUnsupported = observe.ErrUnsupported

// ToMillis is [observe.ToMillis].
func ToMillis(d time.Duration) Millis { return observe.ToMillis(d) }

// ParseShare is [observe.ParseShare].
func ParseShare(text string) (Share, error) { return observe.ParseShare(text) }
