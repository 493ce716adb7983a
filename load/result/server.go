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
	// MemoryBytes (resident) and DatabaseBytes (the largest) are as of the second scrape.
	MemoryBytes   *int64 `json:"memoryBytes,omitempty"`
	DatabaseBytes *int64 `json:"databaseBytes,omitempty"`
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
