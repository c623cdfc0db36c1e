// Package timers lets the kernel serve a process's timers together.
//
// The Go runtime's monitor thread sleeps for 20 µs at a time in a process that often falls
// idle. In a virtual machine those wake-ups take up to a tenth of a service's CPU.
package timers
