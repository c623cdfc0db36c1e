// Package timers raises a process's timer slack, which lets the kernel fire nearby timers together.
//
// In a process that often falls idle, the Go runtime's monitor thread sleeps for 20 µs at a time. In a virtual machine
// those wake-ups take up to a tenth of a service's CPU. docs/reference/performance.md has the measurement.
package timers
