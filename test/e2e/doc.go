// Package e2e is the harness of the end-to-end tests, which are in its subfolders, one for each area.
//
// They test Setpoint as it is deployed. The state service, two workers and the providers run as separate processes.
// A test drives them through the CLI, and judges them by the state of the external system.
package e2e
