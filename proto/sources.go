// Package proto holds the source files of the API, whose comments the generated code does not keep at run time.
//
// It exists for Setpoint's own commands and is not a public API.
package proto

import "embed"

// API has the files of the package setpoint.api.v1.
//
//go:embed setpoint/api/v1/*.proto
var API embed.FS
