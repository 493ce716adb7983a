// Package lifecycle times how long a set's objects take to reach what the profile awaits.
//
// A time runs from sending the write until this process's own watch shows the state, on one
// monotonic clock. The cluster's timestamps are never used. An object that does not get there in
// time is counted as unfinished, and stays in the histogram at the time that it was waited for.
//
// # Staying there
//
// An object that has got there is followed until it is changed or deleted. If it leaves the state, it is awaited once more,
// and unless it comes back in time its write is unfinished after all.
//
// # Changes without an observedGeneration
//
// Such a status cannot be told from the one before the change. The change is timed if the state is seen not to hold and then to
// hold, unfinished if it does not come back, and uncounted if it holds throughout.
//
// # Keeping up
//
// The backlog's size is a poor witness: it also grows while a slow pipeline fills, and it wanders with random arrivals. So a
// controller is falling behind only if both of these are so.
//
//   - Waits have really grown: the last writes waited longer than earlier ones by half a second, and by two writes' spacing.
//   - Over some stretch that lasts to the end, objects got there at least 2% more slowly than the profile's rate, and steadily
//     so. The stretch is cut into batches, and a t-test is made of how much each has slipped against the one before. The slip is
//     against the rate and not the arrivals, which takes their randomness out. One stall is one large slip, and does not pass the test.
//
// The test errs towards passing, and needs ten writes. Its power depends on how regular the controller is. With Poisson arrivals
// at 120% of its capacity, one that takes a fixed time is found in most runs of 40 writes, and in nearly all of 200. One whose times
// are as random as the arrivals needs over a thousand. TestKeepingUp has the figures.
//
// # What a run reports
//
//   - Objects made in set-up are awaited before the load begins, and are not timed. Any that never get there fail a threshold
//     on creates.
//   - A new object is kept until it has been timed. It then joins the set's pool, from which the oldest are deleted, so raise
//     pool to keep more. The plan says how many can be waiting at once.
//   - If the watch expires, the run lists the objects again. Times taken from that list are upper bounds, and are counted as
//     relisted.
package lifecycle
