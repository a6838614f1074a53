package diagnose

// systemRules judge the servers' figures.
var systemRules = []func(*facts) ruling{
	capExceeded, capTooLow, healthCheckShed, resyncStampede, strandedByMetrics, scaleFlap, imbalance,
	retryOverload, flapping, duplicatesByMetrics, recurringStorm, crashLoop,
}
