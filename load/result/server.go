package result

// ServerStage is what the server's own metrics say of one measured stage. They
// cover all its users. A figure that the server did not give is nil, and is left out of the JSON.
type ServerStage struct {
	Stage string `json:"stage"`
	// Seconds is the time between the two scrapes, which for the last stage has the drain in it.
	Seconds float64 `json:"seconds"`
	// Restarted says that the two scrapes came from different processes. There are then no figures.
	Restarted bool `json:"restarted,omitempty"`
	// PriorityLevels has those that served or refused a request.
	PriorityLevels []ServerLevel `json:"priorityLevels,omitzero"`
	Etcd           *ServerTiming `json:"etcd,omitempty"`
	// EtcdOperations and Webhooks have those that were called.
	EtcdOperations     []ServerTiming `json:"etcdOperations,omitzero"`
	Webhooks           []ServerTiming `json:"webhooks,omitzero"`
	TerminatedWatchers *int64         `json:"terminatedWatchers,omitempty"`
	CPUSeconds         *float64       `json:"cpuSeconds,omitempty"`
	// CPULimit is how many CPUs the server may use at once: its GOMAXPROCS.
	CPULimit *int64 `json:"cpuLimit,omitempty"`
	// MemoryBytes (resident) and DatabaseBytes (the largest) are as of the second scrape.
	MemoryBytes   *int64 `json:"memoryBytes,omitempty"`
	DatabaseBytes *int64 `json:"databaseBytes,omitempty"`

	// Endpoint is the replica's URL, if the run was given any. Each then has its own ServerStage.
	Endpoint string `json:"endpoint,omitempty"`
	// ProcessStart is when the server's process started, in seconds since 1970, which tells one process from another.
	ProcessStart float64 `json:"processStart,omitempty"`
	// StartMemoryBytes is as of the first scrape, and PeakMemoryBytes the highest of all the stage's.
	StartMemoryBytes *int64 `json:"startMemoryBytes,omitempty"`
	PeakMemoryBytes  *int64 `json:"peakMemoryBytes,omitempty"`
	// Requests is those that the server counted, of all its users.
	Requests *int64 `json:"requests,omitempty"`
	// RequestsByResource has those of them that were for the run's resources.
	RequestsByResource map[string]int64 `json:"requestsByResource,omitempty"`
	// RequestsByVerb has the commonest of them by verb and resource, without watches.
	RequestsByVerb []ServerRequests `json:"requestsByVerb,omitempty"`
	// CPUSecondsPerRequest divides CPUSeconds by the run's successes in the stage, of which a replica has its share.
	CPUSecondsPerRequest *float64 `json:"cpuSecondsPerRequest,omitempty"`
	// Objective is Kubernetes' own latency objective, as the server measures it.
	Objective []ServerObjective `json:"objective,omitempty"`
	// Samples has one entry for each scrape, those at the stage's two ends included.
	Samples []ServerSample `json:"samples,omitempty"`
}

// ServerSample is one scrape of the server's metrics.
type ServerSample struct {
	// AtSeconds is on the run's clock.
	AtSeconds float64 `json:"atSeconds"`
	// ScrapeMs is how long the server took to answer, which bounds what the scrape cost it.
	ScrapeMs    float64 `json:"scrapeMs"`
	MemoryBytes *int64  `json:"memoryBytes,omitempty"`
	// CPUs is the mean number in use since the sample before. The first has none.
	CPUs *float64 `json:"cpus,omitempty"`
	// Levels has the priority levels that were at work since the sample before. A scrape between two stages has none.
	Levels []LevelSample `json:"levels,omitempty"`
}

// LevelSample is one priority level at a scrape.
type LevelSample struct {
	Name       string `json:"name"`
	SeatsInUse int64  `json:"seatsInUse"`
	// WaitMs is the mean time in a queue since the sample before.
	WaitMs float64 `json:"waitMs"`
}

// ServerLevel is one priority level of Priority and Fairness during a stage.
type ServerLevel struct {
	Name string `json:"name"`
	// Rejected counts refusals by the server's reason.
	Rejected map[string]int64 `json:"rejected"`
	// Wait is the time in a queue of the requests that were then served.
	Wait *ServerTiming `json:"wait,omitempty"`
	// SeatsInUse and SeatLimit are as of the second scrape.
	SeatsInUse *int64 `json:"seatsInUse,omitempty"`
	SeatLimit  *int64 `json:"seatLimit,omitempty"`
	// SeatUtilization is the mean share of the limit that was in use.
	SeatUtilization *float64 `json:"seatUtilization,omitempty"`
}

// ServerTiming is the mean of something that the server timed at least once.
type ServerTiming struct {
	Name   string  `json:"name,omitempty"`
	Count  int64   `json:"count"`
	MeanMs float64 `json:"meanMs"`
}

// GeneratorStats is the CPU that the generator's process used while it offered load.
type GeneratorStats struct {
	CPUSeconds float64 `json:"cpuSeconds"`
	Seconds    float64 `json:"seconds"`
	// CPUs is how many it may use at once.
	CPUs int `json:"cpus"`
	// Shared says that the target ran in the same process, and is in CPUSeconds.
	Shared bool `json:"shared"`
}
