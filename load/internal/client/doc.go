// Package client is the one path that every measured request takes, and the causes of its failures.
//
// It uses client-go for credentials and TLS only. It never waits for a token, follows a
// redirect or retries, except where HTTP/2 says that a request was not processed. A
// success is a whole response of the kind that was asked for.
//
// # The two transports
//
// The load is sent by an HTTP/2 client of cpload's own, which takes less CPU than client-go's. Credentials and TLS settings
// still come from client-go. A request is sent again only if the server said that it had not processed it, or if its group
// asks for retries.
//
// --transport client-go uses client-go's transport instead. So does a run that goes through a proxy, has no TLS, sets http2:
// false or meets a server without HTTP/2, and a Go program that brings its own transport.
//
// # Causes
//
// The cause comes from the message and the headers as well as the status code: a webhook may deny with any code, and Priority
// and Fairness and the inflight limit send the same text. An answer is a gateway's if it has neither a Kubernetes Status nor
// an Audit-Id. causes keeps the codes and up to three messages for each, without the data that they quote.
//
// # Responses
//
//   - A watch event, or an object that has to be read: 32 MiB. It fails with the cause other.
//   - A response that a behaviour, --verify or an await reads whole, or a page: 2 GiB. The request fails.
//   - A response in set-up or clean-up: 32 MiB, or 256 MiB for a page of a list. The step fails.
//   - The body of a refusal: 1 MiB. The rest is not read.
//   - /metrics: 64 MiB, in lines of 1 MiB, with 32 MiB of the series that are used. The scrape fails, and the run goes on.
//   - A pprof profile: 64 MiB. It is not saved, and the run goes on.
//
// Any other successful response is counted and dropped as it comes, so only the timeout bounds it.
//
// A response's limit applies to its decompressed size. These are limits on each input, not on memory: a result takes several
// times its size to read, and each request in flight may hold a response.
package client
