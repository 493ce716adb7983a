// Package watch follows watches. It has the one loop over their frames, the watchers that
// resume as informers do, and the ledger that says which events they missed.
//
// # A group's figures
//
// watches has one entry for each group that has any. Watches and their re-lists are not in any series, and take no token.
//
//   - opened: The watchers that got a stream.
//   - events: The events for measured writes, and for changes that others made in measured time. Deleting a pod gives two
//     events, but one sample of lag.
//   - lag: The lag, with both ends read from this process's clock.
//   - expected, missed: The acknowledged changes that a watcher should have seen, those to a subresource and by a behaviour
//     included, and those that it had not seen when the drain ended.
//   - bookmarks, restarts: The bookmarks that came, and the streams that ended early for a reason other than a 410.
//   - expired: How often a watcher got a 410 and listed again. The writes in the gap count as missed.
//
// A watch on existing objects has no lag or missed, since the run does not write to them. Nor is missed counted if cpload
// cannot tell which objects a watch's selector matches, and the run warns missed-uncounted. That is so if the label or field
// differs between the objects, or if a patch or a controller may change it, as with a running pod's status.phase. uncounted
// then has the count of such events and the reason, and a limit on missed events or on lag fails.
package watch
