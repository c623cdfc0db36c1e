// Package limits holds the size limits that clients and the server agree on.
package limits

const (
	// ResourceBytes bounds one resource.
	ResourceBytes = 1 << 20
	// ExternalNameBytes bounds an external name, unless its kind says otherwise.
	ExternalNameBytes = 2048
	// Depth bounds how deeply a spec nests.
	Depth = 64
	// RequestResources bounds the resources of one apply or delete.
	RequestResources = 10_000
	// RequestBytes bounds one apply.
	RequestBytes = 32 << 20
	// Children bounds the children of one resource.
	Children = 1000
	// Generations bounds the length of a chain of owners, including the last child.
	Generations = 8
	// PageSize bounds one page of a list.
	PageSize = 1000
	// MessageBytes bounds a gRPC message. It is well above RequestBytes, so that an oversized apply reaches the
	// server and gets an error that names the limit.
	MessageBytes = 128 << 20
)
