// Package outfile writes a file so that a reader, or a crash, finds either the
// old content or the new and never part of one.
//
// The --out file is replaced atomically, so a crash, or an interrupt during set-up, leaves the earlier one whole. It may not
// be a file that the command reads, such as the profile or the kubeconfig. A symbolic link is followed.
//
// /dev/stdout, a device or a named pipe is written to once, at the end, and a pipe has 30 s to get a reader. Clean-up never
// waits for the writing. A result that cannot be written goes to a temporary file, which the error names.
package outfile
