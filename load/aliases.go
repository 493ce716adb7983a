package load

import (
	"time"

	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// These types are defined, and described, in package [result].
//
//revive:disable:exported
type (
	Run            = result.Run
	Status         = result.Status
	Event          = result.Event
	StageSpan      = result.StageSpan
	Warning        = result.Warning
	Stats          = result.Stats
	Latency        = result.Latency
	Series         = result.Series
	Rejections     = result.Rejections
	Histogram      = result.Histogram
	Cause          = result.Cause
	WatchStats     = result.WatchStats
	BehaviourStats = result.BehaviourStats
	FlowStats      = result.FlowStats
	CauseDetail    = result.CauseDetail
	PoolStats      = result.PoolStats
	Interval       = result.Interval
	ServerStage    = result.ServerStage
	ServerLevel    = result.ServerLevel
	ServerTiming   = result.ServerTiming
	GeneratorStats = result.GeneratorStats
	Finding        = result.Finding
	Worker         = result.Worker
	Shard          = result.Shard
	Part           = result.Part
	Phase          = result.Phase
	Progress       = result.Progress
	Ended          = result.Ended
)

// These constants are described in package [result].
const (
	Complete                  = result.Complete
	Interrupted               = result.Interrupted
	Invalid                   = result.Invalid
	Lost                      = result.Lost
	SettingUp                 = result.SettingUp
	Loading                   = result.Loading
	Draining                  = result.Draining
	WarnFellBehind            = result.WarnFellBehind
	WarnNothingSucceeded      = result.WarnNothingSucceeded
	WarnWorkerLost            = result.WarnWorkerLost
	MaxShards                 = result.MaxShards
	CauseAPF                  = result.CauseAPF
	CauseMaxInflight          = result.CauseMaxInflight
	CausePriorityQueue        = result.CausePriorityQueue
	CauseStorageInitializing  = result.CauseStorageInitializing
	CauseServerShuttingDown   = result.CauseServerShuttingDown
	CauseWebhookDenied        = result.CauseWebhookDenied
	CauseWebhookFailed        = result.CauseWebhookFailed
	CausePolicyDenied         = result.CausePolicyDenied
	CausePodSecurity          = result.CausePodSecurity
	CauseQuota                = result.CauseQuota
	CauseDisruptionBudget     = result.CauseDisruptionBudget
	CauseNamespaceTerminating = result.CauseNamespaceTerminating
	CauseUnauthorized         = result.CauseUnauthorized
	CauseForbidden            = result.CauseForbidden
	CauseNotFound             = result.CauseNotFound
	CauseAlreadyExists        = result.CauseAlreadyExists
	CauseConflict             = result.CauseConflict
	CauseFieldConflict        = result.CauseFieldConflict
	CauseExpired              = result.CauseExpired
	CauseVersionTooNew        = result.CauseVersionTooNew
	CauseInvalid              = result.CauseInvalid
	CauseBadRequest           = result.CauseBadRequest
	CauseTooLarge             = result.CauseTooLarge
	CauseStorageFull          = result.CauseStorageFull
	CauseStorageError         = result.CauseStorageError
	CauseServerTimeout        = result.CauseServerTimeout
	CauseUnavailable          = result.CauseUnavailable
	CauseServerError          = result.CauseServerError
	CauseClientTimeout        = result.CauseClientTimeout
	CauseConnection           = result.CauseConnection
	CauseStreamReset          = result.CauseStreamReset
	CauseOther                = result.CauseOther
)

//revive:enable:exported

// ErrProfile is [profiles.ErrUnfit].
var ErrProfile = profiles.ErrUnfit

// NewHistogram is [result.NewHistogram].
func NewHistogram(samples ...time.Duration) Histogram { return result.NewHistogram(samples...) }

// MergeHistograms is [result.MergeHistograms].
func MergeHistograms(parts ...Histogram) Histogram { return result.MergeHistograms(parts...) }

// MergeStats is [result.MergeStats].
func MergeStats(parts ...Stats) Stats { return result.MergeStats(parts...) }

// MergeWatches is [result.MergeWatches].
func MergeWatches(parts ...WatchStats) WatchStats { return result.MergeWatches(parts...) }

// MergeBehaviours is [result.MergeBehaviours].
func MergeBehaviours(parts ...BehaviourStats) []BehaviourStats {
	return result.MergeBehaviours(parts...)
}

// Merge is [result.Merge] for shards that had no host.
func Merge(profile *profiles.Profile, parts []Part) *Run { return result.Merge(profile, nil, parts) }

// Diagnose is [result.Diagnose].
func Diagnose(profile *profiles.Profile, run *Run) []Finding { return result.Diagnose(profile, run) }
