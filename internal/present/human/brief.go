package human

import "strings"

// Clip shortens text to a number of characters.
func Clip(most int, text string) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return text
}

// Brief is Clip for a message. The clause that first suggests a command stays whole, with all
// that follows it, since a part of a command may do something else.
func Brief(most int, message string) string {
	command := strings.Index(message, "setpoint ")
	if command < 0 {
		return Clip(most, message)
	}
	clause := max(strings.LastIndex(message[:command], "; "), 0)
	return Clip(most, message[:clause]) + message[clause:]
}
