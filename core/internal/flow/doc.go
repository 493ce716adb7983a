// Package flow decides which requests are served now and which are refused.
// A request holds its seat for as long as the handler behind the filter runs.
//
// Priority and Fairness and the inflight limit are kube-apiserver's own code, and their 429s are those of 1.34.3. A default
// FlowSchema or level that is edited stays so. One that is deleted comes back at the next start, or at once if it is mandatory.
//
// Seats are charged as 1.34 does. A get or a plain watch takes one. A list, or a watch with initial events, takes one for each
// 100 kB that it may read, up to 10, or up to 100 for a continued page or an exact version. A write takes one, and for a moment
// afterwards one for every 10 watchers, up to 10. kube-apiserver counts its objects only every minute or two, so just after
// a set-up it may charge less, and releases before 1.34 charge a seat for every 100 objects.
//
// # Defaults
//
// In apf the core starts with Kubernetes' default FlowSchemas and levels. Add or change any through manifests or with kubectl.
// Its user, cpload, is in global-default, which has 49 of the 600 seats, and gets its first 429 with 300 requests waiting.
// Busy levels borrow idle ones' seats every 10 seconds, so warm up for longer than that, or set the level's lendablePercent
// and borrowingLimitPercent to 0. A request takes the seats that it would on 1.34: a list takes one for each 100 kB that it
// may read.
package flow
